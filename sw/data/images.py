"""A folder of images, with one subfolder a class."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from sw.data.dataset import IMAGE_SUFFIXES, Dataset
from sw.data.encoder import Encoder
from sw.data.labels import as_written
from sw.data.limits import check_size
from sw.errors import UserError
from sw.progress import say, step
from sw.remarks import counted, named

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read_images(path: Path, encoder: Encoder | None) -> Dataset:
    """Images in the order of their paths, at the model's size or else at their commonest."""
    files = _files(path) if path.is_dir() else [path]
    sizes, modes = zip(*map(_size_and_mode, files), strict=True)
    size = Counter(sizes).most_common(1)[0][0]
    channels = 1 if all(mode[0] in "1LIF" for mode in modes) else 3
    raw: tuple[int, ...] = encoder.raw_shape if encoder else ()
    first = bool(encoder and encoder.channels_first and len(raw) == 3)
    if len(raw) in (2, 3):
        height, width, channels = (*raw[1:], *raw[:1]) if first else (*raw, 1)[:3]
        size = (width, height)
    check_size(len(files), math.prod(size) * channels, str(path))
    deep = {mode[0] in "IF" for mode in modes}
    if channels not in _MODES or (True in deep and (len(deep) > 1 or channels > 1)):
        raise UserError(
            f"the images in {path} do not all fit {counted(channels, 'channel')} of one depth",
            "save them all in one format, or give the samples as an .npz",
        )
    if resized := sum(each != size for each in sizes):
        say(f"resized {counted(resized, 'image')} to {size[0]} by {size[1]} pixels")
    mode = "F" if True in deep else _MODES[channels]
    pixels = []
    with step("Reading images", len(files)) as advance:
        for file in files:
            with _opened(file) as image:
                upright = ImageOps.exif_transpose(image).convert(mode)
                pixels.append(np.asarray(upright.resize(size, Image.Resampling.BILINEAR)))
            advance(1)
    X = np.stack(pixels)
    X = np.moveaxis(X, 3, 1) if first and X.ndim == 4 else X
    places = [file.relative_to(path).parts for file in files]
    loose = [file.name for file, place in zip(files, places, strict=True) if len(place) < 2]
    if loose and len(loose) < len(files) and not encoder:
        raise UserError(
            f"{path} has images outside its class folders: {named(loose)}",
            "move each into the subfolder of its class",
        )
    return Dataset(X) if loose else Dataset(X, as_written([p[0] for p in places]), "folder")


def _files(folder: Path) -> list[Path]:
    """Hidden files are no part of the data."""
    tops = sorted(folder.iterdir())
    found = [file for top in tops for file in (top.rglob("*") if top.is_dir() else [top])]
    found = [
        file
        for file in found
        if not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
        and not file.is_dir()
    ]
    images = [file for file in found if file.suffix.lower() in IMAGE_SUFFIXES]
    others = [file.name for file in found if file.suffix.lower() not in IMAGE_SUFFIXES]
    if not images:
        raise UserError(
            f"{folder} is a folder with no images" + (f", only {named(others)}" if others else ""),
            "name a file of data, or a folder with a subfolder of images for each class",
        )
    if others:
        say(f"left out {counted(len(others), 'file')} of other types: {named(others)}")
    return sorted(images, key=lambda file: [_natural(part) for part in file.parts])


def _natural(name: str) -> list[str | int]:
    """An order in which 2.png comes before 10.png."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name))]


def _size_and_mode(file: Path) -> tuple[tuple[int, int], str]:
    with _opened(file) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return (image.height, image.width) if turned else image.size, image.mode


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"cannot read the image {file}: {error}", "replace or remove it") from error
