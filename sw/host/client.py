"""Streaming and replay over any line: a serial port, or a simulator in its own time."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

from sw.data.encoder import Encoded
from sw.host.layout import Layout
from sw.host.protocol import Status
from sw.host.session import Session
from sw.model.model import Answers

_BACKLOG_BITS = 1 << 19
"""More than can be on its way at the highest rate."""
_STEP_BITS = 1 << 16


class Line(Protocol):
    def now(self) -> float:
        """Seconds, on the line's own clock."""
        ...

    def exchange(self, data: bytes, timeout: float) -> bytes:
        """Queue `data` for the board, and return what has come from it, waiting up to `timeout`."""
        ...


class Client:
    """Each call is a session of its own, so one that was interrupted leaves nothing behind."""

    def __init__(
        self,
        line: Line,
        layout: Layout,
        build_id: bytes,
        baud: int,
        nonces: Callable[[int], int] = secrets.randbits,
    ) -> None:
        self.line, self.layout = line, layout
        self.build_id, self.baud, self.nonces = build_id, baud, nonces
        self.session = self._session()

    def stream(self, batches: Iterable[Encoded]) -> Iterator[Answers]:
        """Answers as they arrive. A batch is finished before the next is asked for."""
        session = self._open()
        step = max(_STEP_BITS // self.layout.sample_bits, 1)
        size = self.layout.result_bytes
        for codes, outside in batches:
            start = 0
            while start < len(codes) or session.busy:
                while start < len(codes) and session.backlog < _BACKLOG_BITS:
                    rows = slice(start, start := start + step)
                    session.send(self.layout.pack(Encoded(codes[rows], outside[rows])))
                try:
                    self._turn(session)
                finally:  # what came just before a fault still counts
                    if whole := len(session.results) // size * size:
                        answers = self.layout.unpack(bytes(session.results[:whole]))
                        del session.results[:whole]
                        yield answers

    def answer(self, encoded: Encoded) -> Answers:
        """All the answers at once."""
        return join([self.layout.unpack(b""), *self.stream([encoded])])

    def replay(self, encoded: Encoded, samples: int) -> Status:
        """Load `encoded`, loop over it at full rate, and time `samples` after as many others."""
        session = self._open(hold=True)
        session.send(self.layout.pack(encoded))
        self._finish(session)
        session.run(samples)
        self._finish(session)
        assert session.counters
        return session.counters

    def _session(self, hold: bool = False) -> Session:
        return Session(self.layout, self.build_id, self.baud, self.nonces(24), hold=hold)

    def _open(self, hold: bool = False) -> Session:
        self.session = self._session(hold)
        self._finish(self.session)
        return self.session

    def _finish(self, session: Session) -> None:
        while session.busy:
            self._turn(session)

    def _turn(self, session: Session) -> None:
        if session is not self.session:
            raise RuntimeError("a later call has taken over the board from this stream")
        now = self.line.now()
        data = session.transmit(now)
        session.receive(self.line.exchange(data, max(session.deadline - now, 0)), self.line.now())


def join(pieces: list[Answers]) -> Answers:
    values = np.concatenate([piece.values for piece in pieces])
    return Answers(values, np.concatenate([piece.by_gate for piece in pieces]))
