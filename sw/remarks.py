"""Wording shared by messages."""

from collections.abc import Iterable
from itertools import islice

SHOWN = 8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(value: object) -> str:
    """The user's text, short, with control characters escaped so that a terminal only shows it."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(items: Iterable[object], total: int) -> str:
    """The first few of `total` items."""
    text = ", ".join(map(str, islice(items, SHOWN)))
    return text if total <= SHOWN else f"{text} and {total - SHOWN:,} more"


def named(names: Iterable[object]) -> str:
    names = list(names)
    return listed(map(quoted, names), len(names))
