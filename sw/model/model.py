"""The integer model. Its arithmetic is the reference that hardware must equal."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sw.data.encoder import Encoder
from sw.model.cost import macs
from sw.model.decisions import Decision
from sw.model.gate import MISS, Gate
from sw.model.stages import Dense, Distance, Lookup, Stage, run, tensors
from sw.model.tensor import Ints, Tensor

_CHUNK_VALUES = 1 << 18


@dataclass(frozen=True)
class Answers:
    """One entry a sample. `values` holds class numbers, or a filter's integer outputs."""

    values: Ints
    by_gate: NDArray[np.bool_]


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """An encoder, an optional gate, a chain of stages, and the user's labels.

    A filter has no `labels` and no decision, and `output_scale` takes its integers to the user's
    units. `info` is what training measured, as JSON; it never affects an answer.
    """

    encoder: Encoder
    stages: tuple[Stage, ...]
    labels: np.ndarray | None
    gate: Gate | None = None
    output_scale: float = 1.0
    info: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        decides = isinstance(self.stages[-1], Decision)
        classes = self.tensors[-1].limits[1] + 1 if decides else None
        if classes != (None if self.labels is None else len(self.labels)):
            raise ValueError(f"the stages tell {classes} classes apart, which the labels do not")
        if self.gate:
            self.gate.features(self.input)
            if not 0 <= self.gate.owners.min() <= self.gate.owners.max() < (classes or 0):
                raise ValueError("a box answers with a class that the model does not have")

    @cached_property
    def input(self) -> Tensor:
        return Tensor(self.encoder.shape, self.encoder.low, self.encoder.high)

    @cached_property
    def tensors(self) -> list[Tensor]:
        """What enters each stage, then what leaves the last."""
        return tensors(self.stages, self.input)

    @property
    def scoring(self) -> tuple[Stage, ...]:
        """The stages without the decision."""
        return self.stages if self.labels is None else self.stages[:-1]

    @property
    def macs_per_sample(self) -> int:
        return macs(self.stages, self.input)

    @property
    def centres(self) -> int | None:
        """Kernel centres or stored neighbours; None for other models."""
        for n, stage in enumerate(self.stages):
            after = self.stages[n + 1 : n + 2]
            dot_kernel = self.info.get("kind") == "svm" and after and isinstance(after[0], Lookup)
            if isinstance(stage, Distance) or (dot_kernel and isinstance(stage, Dense)):
                return self.tensors[n + 1].channels
        return None

    def scores(self, codes: np.ndarray) -> Ints:
        """What the main classifier decides on, or a filter's outputs, for encoded samples."""
        return self._run(self.scoring, codes)

    def answer(self, codes: np.ndarray, outside: np.ndarray | None = None) -> Answers:
        """Answer encoded samples. Those marked `outside` saturated, and so miss the gate."""
        if self.labels is None:
            return Answers(self.scores(codes), np.zeros(len(codes), bool))
        if not self.gate:
            return Answers(self._run(self.stages, codes)[:, 0], np.zeros(len(codes), bool))
        chunks = _chunks(codes, self.gate.stages, tensors(self.gate.stages, self.input))
        classes = np.concatenate([self.gate(chunk) for chunk in chunks])
        if outside is not None:
            classes[np.asarray(outside, bool)] = MISS
        by_gate = classes != MISS
        classes[~by_gate] = self._run(self.stages, codes[~by_gate])[:, 0]
        return Answers(classes, by_gate)

    def decode(self, values: Ints) -> np.ndarray:
        """Answers in the user's terms: their own labels, or a row of values a signal."""
        if self.labels is None:
            return values.reshape(len(values), self.tensors[-1].size) * self.output_scale
        return self.labels[values]

    def predict(self, X: Any) -> np.ndarray:
        """Answer raw samples: an array, a list of rows or a data frame."""
        encoded = self.encoder.encode(X)
        return self.decode(self.answer(encoded.codes, encoded.outside).values)

    def save(self, path: str | os.PathLike[str]) -> None:
        from sw.model.file import save

        save(self, path)

    def _run(self, stages: Sequence[Stage], codes: np.ndarray) -> Ints:
        return np.concatenate([run(stages, part) for part in _chunks(codes, stages, self.tensors)])


def _chunks(codes: np.ndarray, stages: Sequence[Stage], passing: list[Tensor]) -> Iterator[Ints]:
    """`codes` as `stages` take them, so few at a time that all that is `passing` stays in cache."""
    step = max(_CHUNK_VALUES // max(tensor.size for tensor in passing), 1)
    # A Dense widens its input itself, and is quicker from narrow integers.
    kind = None if stages and isinstance(stages[0], Dense) else np.int64
    for start in range(0, max(len(codes), 1), step):
        yield np.asarray(codes[start : start + step], kind).reshape(-1, *passing[0].shape)
