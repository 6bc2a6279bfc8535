"""A network in floating point, channels last: what every importer builds for the quantiser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit

from sw.model.stages import Flatten, Pool, Window

Activation = Literal["identity", "relu", "tanh", "logistic"]
CURVES: dict[Activation, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "logistic": expit,
}
NEVER_LARGEST = -(2**60)
"""The fill of a max pool's padding."""
_CHUNK_VALUES = 1 << 16


@dataclass(frozen=True, eq=False)
class Affine:
    """`Wx + b` over the last axis, then an activation. `weights` is (outputs, inputs)."""

    weights: np.ndarray
    bias: np.ndarray
    activation: Activation = "identity"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        sums = x.reshape(-1, x.shape[-1]) @ self.weights.T + self.bias
        return CURVES[self.activation](sums).reshape(*x.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class Scale:
    """A gain and an offset for each channel."""

    gain: np.ndarray
    offset: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x * self.gain + self.offset


Node = Affine | Scale | Window | Pool | Flatten


class Graph:
    """A chain of nodes. Each new one merges into those before it, where that saves hardware."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.given = shape
        self.nodes: list[Node] = []

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one sample's output."""
        return evaluate(self.nodes, np.zeros((1, *self.given))).shape[1:]

    def add(self, node: Node) -> None:
        last = self.nodes[-1] if self.nodes else None
        if isinstance(node, Flatten) and len(self.shape) == 1:
            return
        if isinstance(node, Window) and _only_pads(node) and not any(node.padding):
            return
        if isinstance(last, Affine) and last.activation == "identity":
            if isinstance(node, Scale):
                self.nodes[-1] = Affine(node.gain[:, None] * last.weights, node(last.bias))
                return
            if isinstance(node, Affine) and _worth_merging(last, node):
                bias = node.weights @ last.bias + node.bias
                self.nodes[-1] = Affine(node.weights @ last.weights, bias, node.activation)
                return
        if _only_pads(last) and isinstance(node, Window | Pool) and not node.fill:
            assert isinstance(last, Window)
            self.nodes[-1] = replace(node, padding=tuple(np.add(last.padding, node.padding)))
            return
        self.nodes.append(node)

    def activate(self, activation: Activation) -> None:
        n, layer = self._open_layer()
        if layer and layer.activation == "identity":
            self.nodes[n] = replace(layer, activation=activation)
        else:
            self.nodes.append(identity(self.shape[-1], activation))

    def drop_final_curve(self) -> None:
        """A tanh or a sigmoid changes no decision, and a single score is judged before it."""
        n, layer = self._open_layer()
        if layer and layer.activation != "relu":
            self.nodes[n] = replace(layer, activation="identity")

    def _open_layer(self) -> tuple[int, Affine | None]:
        """The last layer, if only max pools and flattens follow: those commute with activations."""
        for n, node in reversed(list(enumerate(self.nodes))):
            if not (isinstance(node, Flatten) or (isinstance(node, Pool) and node.kind == "max")):
                return n, node if isinstance(node, Affine) else None
        return 0, None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([evaluate(self.nodes, part) for part in chunks(x)])


def identity(channels: int, activation: Activation = "identity") -> Affine:
    return Affine(np.eye(channels), np.zeros(channels), activation)


def evaluate(nodes: Sequence[Node], x: np.ndarray) -> np.ndarray:
    for node in nodes:
        x = node(x)
    return x


def chunks(x: np.ndarray) -> list[np.ndarray]:
    """Parts small enough that their windows stay in memory."""
    return np.array_split(x, min(x.size // _CHUNK_VALUES + 1, len(x)))


def _worth_merging(first: Affine, second: Affine) -> bool:
    merged = len(second.weights) * first.weights.shape[1]
    return merged <= first.weights.size + second.weights.size


def _only_pads(node: Node | None) -> bool:
    return isinstance(node, Window) and node.size == node.stride == (1, 1)
