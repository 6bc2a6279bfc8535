"""One part in Project X-Ray's database: its tiles, its pins, and the bits of each feature."""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from boards import tools
from boards.table import Board

FRAME_WORDS = 101
FRAME_BITS = 32 * FRAME_WORDS


@dataclass(frozen=True)
class Bits:
    """The bits that a feature sets and clears, as ``frame * FRAME_BITS + bit`` within its tile."""

    space: str
    """Block RAM's contents lie in an address space of their own."""
    ones: tuple[int, ...]
    zeros: tuple[int, ...]


@dataclass(frozen=True)
class PackagePin:
    bank: str
    tile: str
    half: str
    """``IOB_Y0`` or ``IOB_Y1``."""


class Device:
    """The database's files for one board's part, each read on first use."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.family = tools.xray_database(board)
        self.part_file = self.family / board.part / "part.yaml"

    @cached_property
    def tiles(self) -> dict[str, Any]:
        """tilegrid.json: each tile's type, place on the grid and place in the frames."""
        return json.loads((self.family / self.board.die / "tilegrid.json").read_bytes())

    @cached_property
    def grid(self) -> dict[str, str]:
        """Each tile's name, by the ``X..Y..`` that nextpnr's names begin with."""
        return {f"X{t['grid_x']}Y{t['grid_y']}": name for name, t in self.tiles.items()}

    @cached_property
    def pins(self) -> dict[str, PackagePin]:
        with (self.family / self.board.part / "package_pins.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file) if "IOB33" in row["tile"]]
        return {
            row["pin"]: PackagePin(row["bank"], row["tile"], f"IOB_Y{int(row['site'][-1]) % 2}")
            for row in rows
        }

    def segbits(self, tile_type: str) -> dict[str, dict[int, Bits]]:
        """The bits of each feature of a tile type, by name and then by index."""
        return _segbits(self.family, tile_type.lower())

    def pseudo_pips(self, tile_type: str) -> frozenset[str]:
        """The connections of a tile type that take no bits."""
        return _pseudo_pips(self.family, tile_type.lower())


@cache
def device(board: Board) -> Device:
    """The board's part, read once for each process."""
    return Device(board)


def _lines(path: Path) -> list[str]:
    return path.read_text().splitlines() if path.exists() else []


@cache
def _segbits(family: Path, tile_type: str) -> dict[str, dict[int, Bits]]:
    features: dict[str, dict[int, Bits]] = defaultdict(dict)
    for space, suffix in (("CLB_IO_CLK", "db"), ("BLOCK_RAM", "block_ram.db")):
        for line in _lines(family / f"segbits_{tile_type}.{suffix}"):
            tag, *words = line.split()
            name, _, index = tag.partition(".")[2].rstrip("]").partition("[")
            ones = tuple(_position(word) for word in words if word[0] != "!")
            zeros = tuple(_position(word[1:]) for word in words if word[0] == "!")
            features[name][int(index or 0)] = Bits(space, ones, zeros)
    return dict(features)


def _position(word: str) -> int:
    frame, bit = word.split("_")
    return int(frame) * FRAME_BITS + int(bit)


@cache
def _pseudo_pips(family: Path, tile_type: str) -> frozenset[str]:
    lines = _lines(family / f"ppips_{tile_type}.db")
    return frozenset(line.split()[0].partition(".")[2] for line in lines)
