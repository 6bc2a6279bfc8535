"""Rows in and answers out, the same way for `predict`, `sim` and `stream`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from sw.data import Dataset, encode_batches, read_batches
from sw.data.encoder import Encoded
from sw.data.labels import class_numbers
from sw.data.output import AnswerWriter
from sw.model.model import Answers, Model
from sw.progress import step
from sw.remarks import counted


class Tally:
    """Reads DATA in batches, prints the answers to it, and counts them against any labels."""

    def __init__(self, model: Model, data: Path, label: str | None) -> None:
        self._model, self._data, self._label = model, data, label
        self._truth = np.zeros(0, np.int64)
        self.rows = self._by_gate = self._labelled = self._right = 0

    def batches(self) -> Iterator[Encoded]:
        encoder = self._model.encoder
        datasets = read_batches(self._data, encoder=encoder, label=self._label)
        return encode_batches(map(self._note_labels, datasets), encoder)

    def whole(self) -> Encoded:
        empty = Encoded(np.zeros((0, *self._model.input.shape), np.uint8), np.zeros(0, bool))
        return Encoded(*map(np.concatenate, zip(*list(self.batches()) or [empty], strict=True)))

    def print(self, title: str, pieces: Iterable[Answers], spreadsheet: bool) -> None:
        writer = AnswerWriter(sys.stdout.buffer, self._model, spreadsheet)
        # A bar would be drawn over the answers if they went to the same terminal.
        with nullcontext(lambda _: None) if sys.stdout.isatty() else step(title) as advance:
            for answers in pieces:
                writer.write(answers)
                self._count(answers)
                advance(len(answers.values))

    def summary(self) -> str:
        parts = [counted(self.rows, "sample")]
        if self._model.gate and self.rows:
            parts.append(f"{self._by_gate / self.rows:.1%} answered by the gate")
        if self._labelled:
            parts.append(f"{self._right / self._labelled:.2%} right by the data's labels")
        return ", ".join(parts)

    def _note_labels(self, dataset: Dataset) -> Dataset:
        if dataset.y is not None and self._model.labels is not None:
            self._truth = np.append(self._truth, class_numbers(self._model.labels, dataset.y))
        return dataset

    def _count(self, answers: Answers) -> None:
        count = len(answers.values)
        truth, self._truth = self._truth[:count], self._truth[count:]
        self.rows += count
        self._by_gate += int(answers.by_gate.sum())
        if len(truth) == count > 0:
            self._labelled += count
            self._right += int((truth == answers.values).sum())
