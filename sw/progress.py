"""Progress and remarks, on standard error."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_bars = Progress(
    SpinnerColumn(),
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TimeElapsedColumn(),
    console=console,
    transient=True,
    redirect_stdout=False,
)
_lock = threading.Lock()


def say(text: str) -> None:
    """Tell the user something that they should know. `text` is never read as markup."""
    console.print(text)


@contextmanager
def step(title: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a long step, and yield a function that advances its bar towards `total`.

    Steps may nest, and run in several threads. One that took a second or more leaves a line.
    """
    start = time.monotonic()
    with _lock:
        task = _bars.add_task(title, total=total)
        if console.is_terminal:
            _bars.start()
    try:
        yield lambda amount: _bars.advance(task, amount)
    finally:
        with _lock:
            _bars.remove_task(task)
            if console.is_terminal and not _bars.tasks:
                _bars.stop()
    if (seconds := time.monotonic() - start) >= 1:
        say(f"{title}: {seconds:.0f} s")
