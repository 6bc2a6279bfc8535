"""A programmed board, as users see it."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from sw.data.encoder import Encoded
from sw.errors import UserError
from sw.host.client import Client, join
from sw.host.folder import BuildFolder
from sw.host.layout import Layout
from sw.host.replay import Replay, replay
from sw.host.serial_line import SerialLine, find_port
from sw.model.model import Answers, Model
from sw.model.vectors import check_vectors


class Mismatch(UserError):
    """The board's answer is not the reference's."""


def checked(client: Client, model: Model, batches: Iterable[Encoded]) -> Iterator[Answers]:
    """The board's answers, up to the first that differs from the reference's."""
    references: deque[Answers] = deque(maxlen=1)
    done = start = 0

    def noted() -> Iterator[Encoded]:
        nonlocal start
        for batch in batches:
            references.append(model.answer(*batch))
            start = done
            yield batch

    for got in client.stream(noted()):
        count = len(got.values)
        rows = slice(done - start, done - start + count)
        differs = (got.values != references[0].values[rows]).reshape(count, -1).any(axis=1)
        differs |= got.by_gate != references[0].by_gate[rows]
        right = int(differs.argmax()) if differs.any() else count
        if right:
            yield Answers(got.values[:right], got.by_gate[:right])
        if right < count:
            raise Mismatch(
                f"the board's answer to sample {done + right + 1:,} differs from the reference's",
                "check the board's power supply, and load the design again with `boxgate program`",
            )
        done += count


class Device:
    """The board that holds the design in `build_dir`. Without a `port`, the only one there is.

    Connecting checks the build's ID, and runs the model's check vectors as a self-test.
    """

    def __init__(
        self, build_dir: str | os.PathLike[str], port: str | os.PathLike[str] | None = None
    ) -> None:
        build = BuildFolder.read(build_dir)
        self.model, self.report = build.model, build.report
        self.port = find_port() if port is None else os.fspath(port)
        self._line = SerialLine(self.port, build.baud)
        self._client = Client(self._line, Layout(build.ports), build.build_id, build.baud)
        try:
            self._self_test()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._line.close()

    @property
    def resent(self) -> int:
        """Frames that the latest stream had to send again."""
        return self._client.session.resent

    def predict(self, X: Any) -> np.ndarray:
        """The board's answers to raw samples, in the same form as `Model.predict` gives."""
        pieces = [self._client.layout.unpack(b""), *self.stream([self.model.encoder.encode(X)])]
        return self.model.decode(join(pieces).values)

    def stream(self, batches: Iterable[Encoded]) -> Iterator[Answers]:
        """Answers in order, in pieces as they arrive, each checked against the reference."""
        return checked(self._client, self.model, batches)

    def replay(self, encoded: Encoded) -> Replay:
        """Run samples from the board's memory at the core's full rate, and read its counters."""
        return replay(self._client, self.model, encoded)

    def _self_test(self) -> None:
        try:
            deque(self.stream([check_vectors(self.model, small=True)]), maxlen=0)
        except Mismatch as error:
            raise Mismatch(f"the self-test failed: {error.message}", error.hint) from error
