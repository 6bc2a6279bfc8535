"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sw.errors import UserError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` only if the block ends without an error."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".boxgate-") as folder:
            scratch = Path(folder, path.name)
            yield scratch
            os.replace(scratch, path)
    except OSError as error:
        raise UserError(
            f"cannot write {path}: {error.strerror}",
            "name a file in a folder that you may write to, on a disk with free space",
        ) from error
