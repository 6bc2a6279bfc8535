"""FASM, the text that lists a design's features tile by tile."""

import re
from collections import defaultdict

Features = dict[str, dict[str, int]]
"""Each tile's features by name. A feature with indices is one number, a bit for each index."""

_VALUE = re.compile(r"([\w.]+)\[(?:(\d+):)?(\d+)\](?: *= *\d+'([bh])(\w+))?")


class FasmError(Exception):
    """The FASM cannot be assembled."""


def parse(text: str) -> Features:
    """Read the part of the format that nextpnr writes."""
    tiles: Features = defaultdict(dict)
    for line in text.splitlines():
        if not (line := line.partition("#")[0].strip()):
            continue
        value = 1
        if "[" in line:
            if not (found := _VALUE.fullmatch(line)):
                raise FasmError(f"cannot read the line {line[:80]!r}")
            line, high, low, base, digits = found.groups()
            value = int(digits, 2 if base == "b" else 16) if base else 1
            if value.bit_length() > int(high or low) - int(low) + 1:
                raise FasmError(f"the value of {line} is wider than its range")
            value <<= int(low)
        tile, _, name = line.partition(".")
        features = tiles[tile]
        features[name] = features.get(name, 0) | value
    return dict(tiles)


def amend(text: str, values: dict[str, tuple[int, int]], title: str) -> str:
    """Give some features, named with their tiles, a new value: each is (value, width).

    A width of 0 is a feature without an index.
    """
    kept = [line for line in text.splitlines() if line.partition("[")[0] not in values]
    kept.append(f"# {title}")
    for name, (value, width) in values.items():
        if width:
            kept.append(f"{name}[{width - 1}:0] = {width}'b{value:0{width}b}")
        elif value:
            kept.append(name)
    return "\n".join(kept) + "\n"
