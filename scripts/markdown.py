"""Results as Markdown tables, a row at a time, and the clocks that they are timed by."""

import time
import timeit
from collections.abc import Callable

from threadpoolctl import threadpool_limits


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the processor seconds of all threads, which other programs do not inflate."""
    start = time.process_time()
    return work(), time.process_time() - start


def seconds(call: Callable[[], object]) -> float:
    """Processor time on one core: the best of three, each of a fifth of a second or more."""
    with threadpool_limits(1):
        timer = timeit.Timer(call, timer=time.process_time)
        number, _ = timer.autorange()
        return min(timer.repeat(3, number)) / number
