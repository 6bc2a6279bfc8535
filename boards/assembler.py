"""From FASM to configuration bits, and from those to a bitstream and back."""

from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boards import tools
from boards.device import FRAME_BITS, FRAME_WORDS, Bits, Device
from boards.fasm import FasmError, Features

Positions = NDArray[np.int64]
"""Configuration bits that are 1, in order, each as ``frame address * FRAME_BITS + bit``."""


def assemble(features: Features, device: Device) -> Positions:
    """The bits that `features` set. An unknown feature, or two that conflict, is an error."""

    @cache
    def lookup(tile_type: str, name: str, value: int) -> Bits:
        indexed = device.segbits(tile_type)[name]
        chosen = [indexed[index] for index, bit in enumerate(f"{value:b}"[::-1]) if bit == "1"]
        return Bits(
            next(iter(indexed.values())).space,
            tuple(chain.from_iterable(bits.ones for bits in chosen)),
            tuple(chain.from_iterable(bits.zeros for bits in chosen)),
        )

    owners: list[tuple[str, str]] = []
    origins: list[int] = []
    parts: list[Bits] = []
    for tile_name, tile_features in _with_stepdown(features, device).items():
        if (tile := device.tiles.get(tile_name)) is None:
            raise FasmError(f"the {device.board.part} has no tile {tile_name}")
        tile_type, starts = _addressing(tile)
        free = device.pseudo_pips(tile["type"]) | device.pseudo_pips(tile_type)
        for name, value in tile_features.items():
            if name in free:
                continue
            try:
                bits = lookup(tile_type, name, value)
            except KeyError:
                raise FasmError(f"unknown feature {tile_name}.{name}") from None
            owners.append((tile_name, name))
            origins.append(starts[bits.space])
            parts.append(bits)

    ones, setters = _place([bits.ones for bits in parts], origins)
    zeros, clearers = _place([bits.zeros for bits in parts], origins)
    both, setter, clearer = np.intersect1d(ones, zeros, return_indices=True)
    if both.size:
        first, second = (".".join(owners[i]) for i in (setters[setter[0]], clearers[clearer[0]]))
        raise FasmError(f"{first} conflicts with {second} at {bit_name(both[0])}")
    return np.unique(ones)


def write_bitstream(ones: Positions, device: Device, path: Path) -> None:
    """Write a .bit file, through Project X-Ray's xc7frames2bit."""
    addresses, rows = np.unique(ones // FRAME_BITS, return_inverse=True)
    words = np.zeros((len(addresses), FRAME_WORDS), np.uint32)
    np.bitwise_or.at(words, (rows, ones % FRAME_BITS // 32), (1 << ones % 32).astype(np.uint32))
    frames = path.with_name("design.frames")
    line = "0x%08X " + ",".join(["0x%08X"] * FRAME_WORDS)
    np.savetxt(frames, np.column_stack([addresses, words]), fmt=line)
    arguments = ["-part_file", device.part_file, "-part_name", device.board.part]
    arguments += ["-frm_file", frames.name, "-output_file", path.name]
    tools.find("xc7frames2bit").run(arguments, cwd=path.parent)
    frames.unlink()


def read_bitstream(path: Path, device: Device) -> Positions:
    """The bits that Project X-Ray's bitread finds in a .bit file."""
    listing = path.with_suffix(".bits")
    arguments = ["-part_file", device.part_file, "-z", "-y", "-o", listing.name, path.name]
    tools.find("bitread").run(arguments, cwd=path.parent)
    words = listing.read_bytes().split()
    listing.unlink()
    found = [int(w[4:12], 16) * FRAME_BITS + int(w[13:16]) * 32 + int(w[17:]) for w in words]
    return np.unique(np.array(found, np.int64))


def bit_name(position: int | np.integer) -> str:
    """A bit as bitread names it."""
    frame, bit = divmod(int(position), FRAME_BITS)
    return f"bit_{frame:08x}_{bit // 32:03}_{bit % 32:02}"


def _addressing(tile: dict) -> tuple[str, dict[str, int]]:
    """The type whose bits a tile has, and the position of its bit 0 in each address space."""
    tile_type, starts = tile["type"], {}
    for space, place in tile["bits"].items():
        alias = place.get("alias", {"type": tile_type, "start_offset": 0})
        tile_type = alias["type"]
        word = place["offset"] - alias["start_offset"]
        starts[space] = int(place["baseaddr"], 16) * FRAME_BITS + 32 * word
    return tile_type, starts


def _place(offsets: list[tuple[int, ...]], origins: list[int]) -> tuple[Positions, Positions]:
    """Each offset added to its feature's origin, and the number of that feature."""
    owner = np.repeat(np.arange(len(offsets)), np.fromiter(map(len, offsets), np.int64))
    flat = np.fromiter(chain.from_iterable(offsets), np.int64)
    return flat + np.array(origins, np.int64)[owner], owner


def _with_stepdown(features: Features, device: Device) -> Features:
    """A low-voltage standard on one pin needs STEPDOWN on every unused pin of its bank."""
    banks: dict[str, str] = {}
    for pin in device.pins.values():
        for name in features.get(pin.tile, {}):
            if name.startswith(pin.half) and name.endswith(".STEPDOWN"):
                banks[pin.bank] = name.partition(".")[2]
    completed = dict(features)
    for pin in device.pins.values():
        used = any(name.startswith(pin.half) for name in features.get(pin.tile, {}))
        if pin.bank in banks and not used:
            stepdown = {f"{pin.half}.{banks[pin.bank]}": 1}
            completed[pin.tile] = completed.get(pin.tile, {}) | stepdown
    return completed
