"""The build folder. Only files that its manifest lists are ever replaced or deleted.

A build works in a hidden folder inside, and its files move up only when it has passed. So a build
that fails leaves the last good one whole.
"""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from boards.tools import cache_dir
from sw.errors import UserError
from sw.files import atomic
from sw.model import file
from sw.model.model import Model

MANIFEST, WORK = ".boxgate.json", ".boxgate-work"
BITSTREAM, MODEL, REPORT = "design.bit", "model.npz", "report.json"
IP_FILES = ("core.v", "core.md", "core.json", "core_tb.v", "core_tb.mem", "core_cells.v")
FILES = (*IP_FILES, "top.v", MODEL, REPORT, "report.html", "design.fasm", BITSTREAM)
_ELSEWHERE = "move it away, or name another folder with -o"


@dataclass(frozen=True)
class Build:
    """A finished build. It stands for its folder wherever a path is wanted."""

    folder: Path
    report: dict[str, Any]
    cached: bool = False

    @property
    def bitstream(self) -> Path | None:
        return path if (path := self.folder / BITSTREAM).is_file() else None

    def __fspath__(self) -> str:
        return str(self.folder)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.key: str | None = None
        self.hashes: dict[str, str] = {}
        if path.exists() and not path.is_dir():
            raise UserError(f"{path} is a file, and a build needs a folder", _ELSEWHERE)
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            self.key, hashes = manifest["key"], dict(manifest["files"])
        except OSError, ValueError, KeyError, TypeError:
            return  # nothing here counts as ours
        inside = path.resolve()
        self.hashes = {
            name: value
            for name, value in hashes.items()
            if (path / name).parent.resolve().is_relative_to(inside)
        }

    def holds(self, key: str) -> bool:
        """Whether the build with this key is here, with no file changed or missing."""
        return key == self.key and all(map(self._unchanged, self.hashes))

    def result(self, *, cached: bool) -> Build:
        return Build(self.path, json.loads((self.path / REPORT).read_bytes()), cached)

    def check_free(self, model: Model | None = None) -> None:
        """Refuse if a build would replace a file that it did not write, or a model that changed.

        Without `model` this is a first look, before training.
        """
        for name in FILES:
            if name != MODEL:
                self._check_ours(name)
        path = self.path / MODEL
        if path.exists() and not self._unchanged(MODEL) and not self._has(model):
            raise UserError(
                f"{path} is not from a build, and this one would replace it", _ELSEWHERE
            )

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """An empty folder to work in. After a failure it stays for its logs, with no bitstream."""
        work = self.path / WORK
        name = hashlib.sha256(bytes(self.path.resolve())).hexdigest()[:16]
        try:
            with FileLock(cache_dir() / "locks" / name, timeout=0):
                shutil.rmtree(work, ignore_errors=True)
                work.mkdir(parents=True)
                try:
                    yield work
                finally:
                    for bitstream in work.rglob("*.bit"):
                        bitstream.unlink()
                shutil.rmtree(work)
        except Timeout:
            raise UserError(
                f"another build is at work in {self.path}", "wait, or name another folder with -o"
            ) from None
        except OSError as error:
            raise UserError(
                f"cannot build in {self.path}: {error}",
                "name a folder that you may write to, on a disk with free space",
            ) from error

    def publish(self, files: dict[str, Path], key: str, model: Model) -> None:
        """Replace the last build with `files`. The bitstream goes first and comes last."""
        self.check_free(model)
        if (self.path / MODEL).exists() and not self._unchanged(MODEL):
            files = {name: path for name, path in files.items() if name != MODEL}
            self.hashes.pop(MODEL, None)  # the user's own copy of this model
        for name in files.keys() - {MODEL}:
            self._check_ours(name)
        hashes = {name: _hash(path) for name, path in files.items()}
        (self.path / BITSTREAM).unlink(missing_ok=True)
        for name in self.hashes:
            (self.path / name).unlink(missing_ok=True)
        with atomic(self.path / MANIFEST) as scratch:
            scratch.write_text(json.dumps({"key": key, "files": hashes}, indent=2))
        for name in sorted(files, key=lambda name: name == BITSTREAM):
            (self.path / name).parent.mkdir(exist_ok=True)
            files[name].replace(self.path / name)

    def _check_ours(self, name: str) -> None:
        path = self.path / name
        if path.exists() and (name not in self.hashes or path.is_dir()):
            raise UserError(
                f"{path} is not from a build, and this one would replace it", _ELSEWHERE
            )

    def _unchanged(self, name: str) -> bool:
        path = self.path / name
        return path.is_file() and _hash(path) == self.hashes.get(name)

    def _has(self, model: Model | None) -> bool:
        try:
            return model is not None and file.digest(file.load(self.path / MODEL)) == file.digest(
                model
            )
        except UserError:
            return False


def _hash(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
