"""The formats that are not tables."""

import gzip
import struct

import numpy as np
import pytest
from PIL import Image
from scipy.sparse import csr_array

from sw.data import numbers, read, read_batches
from sw.data.encoder import Encoder
from sw.errors import UserError

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 5, 6, 3), np.uint8)


def idx(array, code=0x08):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def test_npz(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=PIXELS, y=["007", "b", "b", "007"])
    X, y, _ = read(path)
    assert np.array_equal(X, PIXELS)
    assert y.tolist() == ["007", "b", "b", "007"]
    (batch,) = read_batches(path, encoder=Encoder.fit(X))
    assert np.array_equal(batch.X, PIXELS)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": PIXELS}, "no array X, only 'data'"),
        ({"X": PIXELS}, "no labels"),
        ({"X": PIXELS, "y": [1, 2]}, "4 samples"),
        ({"X": PIXELS, "y": np.array([None] * 4)}, "Python objects"),
        ({"X": np.zeros((1, 1025, 1024), np.uint8)}, "the limit is 1,048,576"),
    ],
)
def test_an_unsuitable_npz_is_refused(arrays, message, tmp_path):
    np.savez(path := tmp_path / "a.npz", **arrays)
    with pytest.raises(UserError, match=message):
        read(path)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_finds_its_labels(suffix, tmp_path):
    pack = gzip.compress if suffix else bytes
    images = (PIXELS[..., 0] * -3.0).astype(">i2")
    (path := tmp_path / f"t-images-idx3-ubyte{suffix}").write_bytes(pack(idx(images, 0x0B)))
    (tmp_path / f"t-labels-idx1-ubyte{suffix}").write_bytes(pack(idx(np.uint8([3, 1, 4, 1]))))
    X, y, _ = read(path)
    assert np.array_equal(X, images)
    assert y.tolist() == [3, 1, 4, 1]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match="damaged"):
        read(path)


def test_idx_is_refused_by_its_header_alone(tmp_path):
    (path := tmp_path / "images").write_bytes(struct.pack(">HBB3I", 0, 8, 3, 2**31, 28, 28))
    with pytest.raises(UserError, match="rows, and the limit"):
        read(path)


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_keeps_the_training_file_s_columns(first, tmp_path):
    (path := tmp_path / "a.txt").write_text(f"# a\n+1 {first}:0.5 {first + 2}:2 # b\n-1\n")
    X, y, _ = read(path)
    assert (np.asarray(X).tolist(), y.tolist()) == ([[0.5, 0, 2], [0, 0, 0]], ["+1", "-1"])
    for more in ("", " 9:1"):
        path.write_text(f"0 {first + 1}:7{more}\n")
        assert np.asarray(read(path, encoder=Encoder.fit(X)).X).tolist() == [[0, 7, 0]]


@pytest.fixture
def folder(tmp_path):
    for pixels, name in zip(
        PIXELS, ["007/2.png", "007/10.PNG", "é x/a.bmp", "é x/b.png"], strict=True
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name)
    (tmp_path / "007/._2.png").write_text("left by a Mac")
    (tmp_path / "README").write_text("hello")
    return tmp_path


def test_a_folder_of_images(folder):
    X, y, _ = read(folder)
    assert np.array_equal(X, PIXELS)
    assert y.tolist() == ["007", "007", "é x", "é x"]


def test_images_take_the_model_s_size_and_layout(folder, capsys):
    first = np.moveaxis(PIXELS, 3, 1)
    encoder = Encoder.affine(first, scale=1, offset=0, low=0, high=255, channels_first=True)
    assert np.array_equal(read(folder, encoder=encoder).X, first)
    small = Encoder.fit(PIXELS[:, :2, :3, 0], layout="image")
    X, y, _ = read(folder / "007", encoder=small)
    assert (X.shape, y) == ((2, 2, 3), None)
    assert "resized 2 images to 3 by 2" in capsys.readouterr().err


def test_sixteen_bit_images_keep_their_depth(tmp_path):
    Image.fromarray(deep := PIXELS[0, ..., 0] * np.uint16(200)).save(tmp_path / "a.png")
    assert np.array_equal(read(tmp_path / "a.png", labelled=False).X, [deep])


def test_a_broken_or_stray_image_is_named(folder):
    (folder / "007/2.png").rename(folder / "2.png")
    with pytest.raises(UserError, match=r"outside its class folders: '2\.png'"):
        read(folder)
    (folder / "2.png").write_text("no picture")
    with pytest.raises(UserError, match=r"cannot read the image .*2\.png"):
        read(folder)


def test_npy_and_sparse_matrices(tmp_path):
    np.save(tmp_path / "a.npy", rows := PIXELS[:, 0, 0])
    assert np.array_equal(read(tmp_path / "a.npy", labelled=False).X, rows)
    assert np.array_equal(numbers(csr_array(rows)), rows)
