"""What a model costs, in operations and bits, whatever the board."""

from collections.abc import Sequence

import numpy as np

from sw.model.gate import Gate
from sw.model.stages import Dense, Distance, Stage, tensors
from sw.model.tensor import Tensor, bits_for


def _products(stage: Stage, x: Tensor) -> tuple[int, int]:
    """A stage's multiply-adds a sample, and the bits of its widest weight."""
    if isinstance(stage, Dense):
        matrix, count = stage.weights, int(np.count_nonzero(stage.weights))
    elif isinstance(stage, Distance):
        matrix, count = stage.centres, stage.centres.size
    else:
        return 0, 0
    return count * x.positions, bits_for(matrix.min(), matrix.max())


def macs(stages: Sequence[Stage], x: Tensor) -> int:
    """Useful multiply-adds a sample: a zero weight is none."""
    return sum(_products(*pair)[0] for pair in zip(stages, tensors(stages, x), strict=False))


def cost(stages: Sequence[Stage], x: Tensor) -> int:
    """Bit operations a sample: a by b bits for a product, and one a bit for any other step."""
    total = 0
    for stage, given in zip(stages, tensors(stages, x), strict=False):
        count, weight_bits = _products(stage, given)
        total += (count * weight_bits or given.size) * given.bits
    return total


def gate_cost(gate: Gate, x: Tensor) -> int:
    """Bit operations a sample. A gate pays when this is under `k` times the main `cost`."""
    return cost(gate.stages, x) + gate.comparators * gate.features(x).bits
