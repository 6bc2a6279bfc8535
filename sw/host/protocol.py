"""The frames on the wire. Hardware and host both take their fields from here."""

import zlib
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Self

from cobs import cobs

from sw.errors import UserError
from sw.host.layout import Layout
from sw.model.ports import Ports

VERSION = 1
DEFAULT_BAUD = 4_000_000
LEAST_BAUD, MOST_BAUD = 9_600, 12_000_000
BITS_A_BYTE = 10
"""On the line: a start bit, eight data bits and a stop bit."""
CYCLES_MACRO = "BOXGATE_CYCLES_A_BIT"
"""Defined before top.v, it sets the length of a bit in place of the build's baud rate."""

DELIMITER = b"\0"
CRC_BYTES = 4
ID_BYTES = 8
REQUEST_PAYLOAD = 240
REPLY_PAYLOAD = 236
LONGEST_FRAME = 255
"""Bytes on the line, delimiter included. So short a frame costs COBS exactly one byte."""


def _bits(count: int, default: int = 0) -> Any:
    return field(default=default, metadata={"bits": count})


@dataclass(frozen=True)
class Fields:
    """Unsigned numbers in a row, the first in the lowest bits of the first byte."""

    @classmethod
    @cache
    def widths(cls) -> dict[str, int]:
        return {entry.name: entry.metadata["bits"] for entry in fields(cls)}

    @classmethod
    def size(cls) -> int:
        return sum(cls.widths().values()) // 8

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        word, values = int.from_bytes(data[: cls.size()], "little"), {}
        for name, width in cls.widths().items():
            word, values[name] = divmod(word, 1 << width)
        return cls(**values)

    def pack(self) -> bytes:
        """Counters wrap to their widths."""
        word = 0
        for name, width in reversed(self.widths().items()):
            word = word << width | getattr(self, name) % (1 << width)
        return word.to_bytes(self.size(), "little")


@dataclass(frozen=True)
class Request(Fields):
    """Heads a frame from the host. Sample bits may follow."""

    open: int = _bits(1)
    """Forget everything, reset the core, and expect `sequence` next."""
    hold: int = _bits(1)
    """Keep samples in memory for replay, and reply with a `Status`."""
    run: int = _bits(1)
    """Replay them, and time `received` samples."""
    unused: int = _bits(2)
    spare: int = _bits(3)
    """Bits of the last byte that are padding."""
    round: int = _bits(8)
    """A change makes the board send results again, from `received`."""
    sequence: int = _bits(16)
    """Frames with a payload before this one."""
    received: int = _bits(16)
    """Bytes of results that the host has."""


@dataclass(frozen=True)
class Reply(Fields):
    """Heads a frame from the board. Result bytes or a `Status` follow."""

    version: int = _bits(8, VERSION)
    opened: int = _bits(1)
    """0 from a reset until the next `Request.open`."""
    status: int = _bits(1)
    done: int = _bits(1)
    """The replay has ended."""
    unused: int = _bits(5)
    round: int = _bits(8)
    """Of the latest request."""
    heard: int = _bits(16)
    """The latest request's `sequence`. If that is past `expected`, a frame was lost."""
    expected: int = _bits(16)
    taken: int = _bits(16)
    """Words that have left the sample memory: the host's credit."""
    offset: int = _bits(16)
    """Bytes of results before those in this frame."""


@dataclass(frozen=True)
class Status(Fields):
    """Which design this is, and what the last replay counted."""

    build_id: int = _bits(8 * ID_BYTES)
    cycles: int = _bits(32)
    by_gate: int = _bits(16)
    checksum: int = _bits(16)
    """The sum of the first value of every result beat."""


def short_id(build_id: bytes) -> int:
    """The part of a build's ID that the design holds."""
    return int.from_bytes(build_id[:ID_BYTES], "little")


def frame(message: bytes) -> bytes:
    """`message` as it goes on the line."""
    return cobs.encode(message + _crc(message)) + DELIMITER


def _crc(message: bytes) -> bytes:
    return zlib.crc32(message).to_bytes(CRC_BYTES, "little")


class Deframer:
    """Finds the messages in bytes from the line, and counts the `damaged` frames that it drops."""

    def __init__(self) -> None:
        self.damaged = 0
        self._partial = b""

    def feed(self, data: bytes) -> list[bytes]:
        *whole, rest = (self._partial + data).split(DELIMITER)
        self._partial = rest[:LONGEST_FRAME]  # enough to see that it is too long
        messages = [self._open(encoded) for encoded in whole if encoded]
        self.damaged += messages.count(b"")
        return [message for message in messages if message]

    @staticmethod
    def _open(encoded: bytes) -> bytes:
        try:
            decoded = cobs.decode(encoded)
        except cobs.DecodeError:
            return b""
        message, crc = decoded[:-CRC_BYTES], decoded[-CRC_BYTES:]
        return message if len(encoded) < LONGEST_FRAME and crc == _crc(message) else b""


def check_baud(baud: int, clock_mhz: float) -> None:
    """Refuse a rate that the board's USB bridge can't make, or the design's UART can't follow."""
    most = min(MOST_BAUD, int(clock_mhz * 1e6 / 16))
    if not LEAST_BAUD <= baud <= most:
        raise UserError(
            f"at {clock_mhz:.0f} MHz the link cannot run at {baud:,} baud",
            f"pass a --baud from {LEAST_BAUD} to {most}; the default is {DEFAULT_BAUD}",
        )
    # The FT2232H divides its top rate by 1, by 1.5, or by 2 or more in eighths.
    ratio = MOST_BAUD / baud
    nearest = MOST_BAUD / (round(ratio * 8) / 8 if ratio >= 2 else round(ratio * 2) / 2)
    if abs(nearest / baud - 1) > 0.015:
        raise UserError(
            f"the board's USB bridge cannot make {baud:,} baud", f"pass --baud {nearest:.0f}"
        )


def link_rate(ports: Ports, baud: int) -> float:
    """Samples a second that the line can carry, in whichever direction is the busier."""
    layout = Layout(ports)
    framing = CRC_BYTES + 2
    out = layout.sample_bits / 8 * (1 + (Request.size() + framing) / REQUEST_PAYLOAD)
    back = layout.result_bytes * (1 + (Reply.size() + framing) / REPLY_PAYLOAD)
    return baud / BITS_A_BYTE / max(out, back)
