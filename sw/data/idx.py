"""IDX, the format of MNIST: a file of images beside a file of labels, gzipped or not."""

import gzip
import math
import re
import struct
from pathlib import Path

import numpy as np

from sw.data.limits import check_size
from sw.errors import UserError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: Path) -> np.ndarray:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not magic[3]:
            raise ValueError("it does not start like an IDX file")
        shape = struct.unpack(f">{magic[3]}I", file.read(4 * magic[3]))
        check_size(shape[0], math.prod(shape[1:]), str(path))
        kind = np.dtype(_TYPES[magic[2]])
        values = np.frombuffer(file.read(math.prod(shape) * kind.itemsize), kind)
    if len(values) != math.prod(shape):
        raise ValueError(f"it ends after {len(values):,} of {math.prod(shape):,} values")
    return values.reshape(shape).astype(kind.newbyteorder("="))


def labels_beside(images: Path) -> Path | None:
    """`train-labels-idx1-ubyte` for `train-images-idx3-ubyte`, if it is there."""
    if "images" not in images.name:
        if "labels" in images.name:
            raise UserError(f"{images} holds labels", "name the file of images that is beside it")
        return None
    name = re.sub(r"idx\d", "idx1", images.name.replace("images", "labels")).removesuffix(".gz")
    choices = (images.with_name(name + suffix) for suffix in ("", ".gz"))
    return next((path for path in choices if path.is_file()), None)
