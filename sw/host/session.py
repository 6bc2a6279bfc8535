"""The host's half of the protocol, as bytes in and bytes out. It does no I/O and has no clock."""

from collections import deque

import numpy as np

from sw.errors import UserError
from sw.host.layout import Bits, Layout
from sw.host.protocol import (
    BITS_A_BYTE,
    DELIMITER,
    LONGEST_FRAME,
    REQUEST_PAYLOAD,
    VERSION,
    Deframer,
    Reply,
    Request,
    Status,
    frame,
    short_id,
)

REPLY_DELAY = 0.024
"""Seconds allowed for the USB bridge, which holds short replies for 16 ms by default."""
SILENCE = 4.0
"""Seconds without a reply before the board counts as silent. A slow board gets longer."""
STALL = 30.0
"""Likewise for replies that show no progress."""

_LEAST_PAYLOAD = 24
_LEAST_WINDOW = 8 * _LEAST_PAYLOAD
_ACKNOWLEDGE_BYTES = 256
_PROBES = 8
_REPROGRAM = "load this build with `boxgate program`, or name the build that is on the board"


class Session:
    """One conversation with a board, from opening it to the last result.

    Give `receive` whatever the line has, write what `transmit` returns, and call both again by
    `deadline`. Samples go in through `send`, and result bytes gather in `results`. `nonce` tells
    this session's replies from an earlier one's. With `hold` the board keeps samples for `run`.
    """

    def __init__(
        self, layout: Layout, build_id: bytes, baud: int, nonce: int, *, hold: bool = False
    ) -> None:
        self.layout = layout
        self.opened = False
        self.results = bytearray()
        self.counters: Status | None = None
        """What the replay counted, once it has ended."""
        self.resent = 0
        """Frames that were sent again."""

        self._build_id, self._baud, self._hold = short_id(build_id), baud, hold
        self._deframer = Deframer()
        self._noise = False
        self._round, self._acked = divmod(nonce % (1 << 24), 1 << 16)

        self._backlog: Bits = np.zeros(0, np.uint8)
        self._flying: deque[int] = deque()  # its first bits are on their way, so many a frame
        self._samples = self._acked_bits = self._taken = 0
        self._received = self._reported = 0
        self._timed = 0
        self._poll = False

        byte_time = BITS_A_BYTE / baud
        self._most_window = self._window = int(REPLY_DELAY / byte_time) + 4 * LONGEST_FRAME
        self._least_timeout = 2 * REPLY_DELAY + 3 * LONGEST_FRAME * byte_time
        self._gap = self._greeting = 0.0  # recent waits for a reply; the wait for the first
        self._idle = True
        self._heard_at = self._moved_at = self._probed_at = self._unanswered_since = 0.0
        self._unanswered = self._fruitless = 0

    @property
    def backlog(self) -> int:
        """Bits that the board has not acknowledged."""
        return len(self._backlog)

    @property
    def busy(self) -> bool:
        """Whether the board still owes anything."""
        if not self.opened or self.backlog:
            return True
        if self._hold:
            return bool(self._timed) and self.counters is None
        return self._received < self._samples * self.layout.result_bytes

    @property
    def deadline(self) -> float:
        """When to ask again, if nothing comes."""
        backoff = min(self._least_timeout * 1.5 ** min(self._fruitless, 16), SILENCE / _PROBES)
        timeout = max(self._least_timeout, backoff, min(4 * self._gap, SILENCE))
        return max(self._heard_at, self._probed_at) + timeout

    def send(self, bits: Bits) -> None:
        """Queue whole samples, as `Layout.pack` gives them."""
        self._backlog = np.concatenate([self._backlog, bits])
        self._samples += len(bits) // self.layout.sample_bits

    def run(self, samples: int) -> None:
        """Once all is loaded: replay it, let `samples` go by, and time as many again."""
        self._timed, self._poll = samples, True

    def transmit(self, now: float) -> bytes:
        """What to write now. Raises UserError if the board has gone silent, or is stuck."""
        if not self.busy:
            return b""
        if self._idle:
            self._heard_at = self._moved_at = now
            self._idle = False
            self._poll |= not self.opened
        late = now >= self.deadline
        if late:
            self._time_out(now)
        frames = self._data_frames()
        owed = self._received - self._reported >= _ACKNOWLEDGE_BYTES
        # On a lossy line, an empty frame after the others shows at once if the last was lost.
        if self._window < self._most_window if frames else self._poll or owed:
            frames += self._frame()
        self._poll = False
        # A delimiter ends whatever noise or an interrupted run left in the board's receiver.
        return DELIMITER + frames if frames and (late or not self.opened) else frames

    def receive(self, data: bytes, now: float) -> None:
        """Take bytes from the line. Raises UserError for the wrong design, or a reset."""
        self._noise |= bool(data)
        for message in self._deframer.feed(data):
            if len(message) < Reply.size():  # such as our own greeting, from a port that echoes
                continue
            if message[0] != VERSION:
                raise UserError(
                    f"the board speaks version {message[0]} of the link, and boxgate {VERSION}",
                    "build the design again, and load it with `boxgate program`",
                )
            reply, payload = Reply.unpack(message), message[Reply.size() :]
            if reply.status and len(payload) != Status.size():
                continue
            if self.opened:
                self._follow(reply, payload, now)
            else:
                self._greet(reply, payload, now)
        self._idle |= not self.busy  # a wait for more input is not the board's

    def _greet(self, reply: Reply, payload: bytes, now: float) -> None:
        ours = (reply.round, reply.heard) == (self._round, self._acked)
        if not (ours and reply.status and reply.opened):
            return
        found = Status.unpack(payload).build_id
        if found != self._build_id:
            theirs, wanted = (n.to_bytes(8, "little").hex() for n in (found, self._build_id))
            raise UserError(f"the board holds build {theirs}, and this is {wanted}", _REPROGRAM)
        self.opened = True
        self._gap = self._greeting = now - self._heard_at
        self._heard_at = self._moved_at = now
        self._unanswered = self._fruitless = 0
        self._noise = False

    def _follow(self, reply: Reply, payload: bytes, now: float) -> None:
        if not reply.opened:
            raise UserError(
                "the board was reset in mid-stream",
                "check its power and cable, then run again on the rows that have no answer",
            )
        current = reply.round == self._round
        # A reply from before the last probe shows that the board was slow, and nothing was lost.
        since = max(self._heard_at, self._probed_at) if current else self._heard_at
        self._gap = max(now - since, 0.9 * self._gap)
        self._heard_at, self._unanswered, self._noise = now, 0, False

        before = self._acked, self._taken, self._received
        self._acknowledge(_ahead(reply.expected, self._acked))
        missed = False
        if reply.status:
            self._taken = reply.taken if self._timed else self._taken
            if reply.done and self._timed:
                self.counters = Status.unpack(payload)
        else:
            self._taken += max(_ahead(reply.taken, self._taken), 0)
            missed = self._collect(reply.offset, payload)
        if before != (self._acked, self._taken, self._received):
            self._moved_at, self._fruitless = now, 0
        elif (stuck := now - self._moved_at) > max(STALL, 2000 * self._greeting):
            if self._fruitless >= _PROBES:
                raise UserError(
                    f"the board replies, but has made no progress for {stuck:.0f} s",
                    "load the design again with `boxgate program`, and check the cable",
                )

        lost = _ahead(reply.heard, reply.expected) > 0
        if current and (lost or missed):
            self._next_round()
        if current and lost:
            # The board will refuse all that is on its way, so those bits may be cut afresh.
            self.resent += len(self._flying)
            self._flying.clear()
            self._fruitless += 1
            self._window = max(self._window // 2, _LEAST_WINDOW)

    def _acknowledge(self, frames: int) -> None:
        for _ in range(min(frames, len(self._flying))):
            bits = self._flying.popleft()
            self._backlog = self._backlog[bits:]
            self._acked += 1
            self._acked_bits += bits
            self._window = min(self._window + bits // 16, self._most_window)

    def _collect(self, offset: int, payload: bytes) -> bool:
        """Keep the result bytes that are new. Returns whether some before them are missing."""
        known = -_ahead(offset, self._received)
        if known >= 0:
            fresh = payload[known:][: self._samples * self.layout.result_bytes - self._received]
            self.results += fresh
            self._received += len(fresh)
        return known < 0

    def _next_round(self) -> None:
        self._round = (self._round + 1) % 256
        self._poll = True

    def _time_out(self, now: float) -> None:
        """Probe. Nothing is sent twice until the board's reply shows what it lacks."""
        if not self._unanswered:
            self._unanswered_since = now
        # Probes count as well as time, so a pause of the host's own is never the board's fault.
        silent = now - self._unanswered_since
        if self._unanswered >= _PROBES and silent > max(SILENCE, 20 * self._greeting):
            raise self._silence()
        self._unanswered += 1
        self._fruitless += 1
        self._probed_at, self._poll = now, True
        if self.opened:
            self._next_round()

    def _silence(self) -> UserError:
        if self._noise and self.opened:
            return UserError(
                "the line is so noisy that no reply gets through",
                "try another cable, or build with a lower --baud",
            )
        if self._noise:
            return UserError(
                f"bytes come from the port, but they are not boxgate's at {self._baud:,} baud",
                f"check that it is the board's port; {_REPROGRAM}",
            )
        if self.opened:
            return UserError(
                "the board stopped answering",
                "check its power; after a power cut, load the design again with `boxgate program`",
            )
        return UserError(
            "the board does not answer",
            "check that it is on and that this is its UART (the second of its two ports), and "
            "load the design with `boxgate program`: its first LED should then light",
        )

    def _data_frames(self) -> bytes:
        """As many as credit and the window allow. A lossy line gets fewer and shorter ones."""
        frames, start = [], sum(self._flying)
        credit = self.layout.credit(self._taken) - self._acked_bits
        size = 8 * min(self._window // 8, REQUEST_PAYLOAD)
        while self.opened and start < 8 * self._window:
            bits = self._backlog[start : start + size]
            if not len(bits) or start + len(bits) > credit:
                break
            frames.append(
                self._frame(np.packbits(bits, bitorder="little").tobytes(), -len(bits) % 8)
            )
            self._flying.append(len(bits))
            start += len(bits)
        return b"".join(frames)

    def _frame(self, payload: bytes = b"", spare: int = 0) -> bytes:
        self._reported = self._received
        request = Request(
            open=not self.opened,
            hold=self._hold,
            run=bool(self._timed),
            spare=spare,
            round=self._round,
            sequence=self._acked + len(self._flying),
            received=self._timed or self._received,
        )
        return frame(request.pack() + payload)


def _ahead(count: int, of: int) -> int:
    """How far a 16-bit counter is ahead of another count; negative if it is behind."""
    return (count - of + 0x8000) % 0x10000 - 0x8000
