"""The model file: an `.npz` of named arrays and a JSON header. Loading one runs no code.

The header mirrors the dataclasses, so a new kind of stage needs nothing here. A new field needs a
default, under which older files mean what they did.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sw.data.encoder import Encoder
from sw.data.table import Schema
from sw.errors import UserError
from sw.files import atomic
from sw.model.gate import Gate
from sw.model.model import Model
from sw.model.stages import Stage
from sw.model.vectors import check_vectors

VERSION = 1
MAX_BYTES = 1 << 30
_HEADER = "boxgate"
_UPGRADE = "upgrade boxgate, or train the model again with this version"
_RESTORE = "copy the file again, or train the model again"


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write `model`, whole or not at all. The same model gives the same bytes."""
    path = Path(path)
    check_target(path)
    parts, arrays = _parts(model)
    header = {"version": VERSION, "model": parts, "info": model.info}
    text = json.dumps(header, default=lambda value: value.tolist())
    codes, outside = check_vectors(model, small=True)
    arrays |= {"check.codes": codes, "check.outside": outside} | _answers(model, codes, outside)
    members: dict[str, Any] = {_HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **members)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model, and see that it still gives its check vectors' answers."""
    path = Path(path)
    try:
        if not _is_ours(path):
            raise UserError(
                f"{path} is not a boxgate model",
                "name the file that `boxgate train` wrote; `boxgate convert` takes other models",
            )
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            if sum(member.file_size for member in arrays.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES:,} bytes")
            model = _model(json.loads(arrays[_HEADER].tobytes()), arrays, path)
            answers = _answers(model, arrays["check.codes"], arrays["check.outside"])
            if not all(np.array_equal(arrays[name], answers[name]) for name in answers):
                raise ValueError("it does not give the answers that were saved with it")
    except (BadZipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is cut short or damaged", _RESTORE) from error
    except OSError as error:
        raise UserError(
            f"cannot read {path}: {error.strerror or error}",
            "check the path; `boxgate train DATA -o MODEL.npz` makes a model",
        ) from error
    except UserError:
        raise
    except Exception as error:  # the file's values reach every stage's own checks
        raise UserError(f"{path} is damaged: {error}", _RESTORE) from error
    return model


def digest(model: Model) -> bytes:
    """SHA-256 of the whole model but its `info`. Saving and loading keep it."""
    parts, arrays = _parts(model)
    sha = hashlib.sha256(json.dumps(parts).encode())
    for array in arrays.values():
        sha.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return sha.digest()


def check_target(path: Path) -> None:
    """Refuse to save over anything but a model or an empty file."""
    empty = os.path.isfile(path) and not os.path.getsize(path)
    if os.path.exists(path) and not (empty or is_model(path)):
        raise UserError(
            f"{path} is already there and is not a boxgate model, so it was left alone",
            "give the model another name, such as model.npz",
        )


def is_model(path: Path) -> bool:
    """Whether `path` is a readable model file, whole or not: the header is its first member."""
    try:
        return path.is_file() and _is_ours(path)
    except OSError:
        return False


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(b"PK") and start[30:].startswith(f"{_HEADER}.npy".encode())


def _answers(model: Model, codes: np.ndarray, outside: np.ndarray) -> dict[str, np.ndarray]:
    answers = model.answer(codes, outside)
    return {
        "check.values": answers.values,
        "check.by_gate": answers.by_gate,
        "check.scores": model.scores(codes),
    }


def _parts(model: Model) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}
    names = [field.name for field in fields(model) if field.name != "info"]
    return {name: _pack(getattr(model, name), name, arrays) for name in names}, arrays


def _pack(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON. Its arrays go into `arrays`, named by their place: `stages.0.weights`."""
    if is_dataclass(value):
        packed = {
            field.name: _pack(getattr(value, field.name), f"{name}.{field.name}", arrays)
            for field in fields(value)
        }
        return {"class": type(value).__name__, "fields": packed}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        return {"objects": _pack(value.tolist(), name, arrays)}
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, dict):
        return {"map": {key: _pack(item, f"{name}.{key}", arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_pack(item, f"{name}.{n}", arrays) for n, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _model(header: dict[str, Any], arrays: Mapping[str, np.ndarray], path: Path) -> Model:
    if header["version"] > VERSION:
        raise UserError(
            f"{path} has format version {header['version']}, and this boxgate reads {VERSION}",
            _UPGRADE,
        )
    classes = {kind.__name__: kind for kind in (Model, Encoder, Schema, Gate, *_kinds(Stage))}

    def build(name: str, packed: dict[str, Any], **more: Any) -> Any:
        known = {field.name for field in fields(classes[name])} if name in classes else None
        if known is None or packed.keys() - known:
            raise UserError(f"{path} holds a {name!r} from a newer boxgate", _UPGRADE)
        return classes[name](**{key: unpack(item) for key, item in packed.items()}, **more)

    def unpack(value: Any) -> Any:
        match value:
            case {"class": name, "fields": packed}:
                return build(name, packed)
            case {"array": name}:
                return arrays[name]
            case {"objects": items}:
                return np.array(items, object)
            case {"map": items}:
                return {key: unpack(item) for key, item in items.items()}
            case list():
                return tuple(map(unpack, value))
        return value

    return build("Model", header["model"], info=header["info"])


def _kinds(base: type) -> Iterator[type]:
    for kind in base.__subclasses__():
        yield kind
        yield from _kinds(kind)
