"""Results as Markdown tables, a row at a time, and the clock that they are timed by."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the processor seconds of all threads, which other programs do not inflate."""
    start = time.process_time()
    return work(), time.process_time() - start
