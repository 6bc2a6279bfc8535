"""Random integer models of every kind, and a check of their hardware against the reference."""

import numpy as np

from boards.table import Resources
from hw.core import verilog
from sim.core import check_core
from sw.data.encoder import Encoder
from sw.model.decisions import Argmax, Decision
from sw.model.gate import OPEN, Gate
from sw.model.model import Model
from sw.model.stages import Dense, Rescale, run, tensors
from sw.model.tensor import Tensor

ROOM = Resources(lut=20_000, ff=40_000, dsp=90, bram18=90)


def model_of(x, stages, gate=None):
    last = tensors(stages, x)[-1]
    decides = isinstance(stages[-1], Decision)
    labels = np.arange(last.limits[1] + 1) if decides else None
    encoder = Encoder.identity(x.shape, x.low, x.high)
    return Model(encoder=encoder, stages=tuple(stages), labels=labels, gate=gate)


def samples(rng, x, count):
    """Random samples; a third of them are corners of the input's range."""
    codes = rng.integers(x.low, x.high + 1, (count, *x.shape))
    corners = np.where(
        rng.random(codes.shape) < rng.random((count,) + (1,) * len(x.shape)), x.low, x.high
    )
    return np.concatenate([codes[count // 3 :], corners[: count // 3]])


def dense(rng, outputs, inputs, bits=4):
    top = 1 << bits - 1
    return Dense(
        rng.integers(-top, top, (outputs, inputs)), rng.integers(-4 * top, 4 * top, outputs)
    )


def relu(rng, stages, x, bits=4):
    """A Rescale that suits what `stages` give, and differs between channels."""
    values = run(stages, samples(rng, x, 30))
    shift = max(int(values.std()).bit_length() - bits, 0)
    channels = values.shape[-1]
    return Rescale(
        shift + rng.integers(0, 2, channels), np.array(0), rng.integers(5, 1 << bits, channels)
    )


def linear(rng, x, classes):
    return [dense(rng, classes, x.channels), Argmax()]


def random_gate(rng, x, classes, boxes=6, stages=(), exclusive=False):
    """Boxes that each bound a few features around one sample."""
    values = run(stages, samples(rng, x, 60)).reshape(60, -1)
    low, high = np.full((boxes, values.shape[1]), -OPEN), np.full((boxes, values.shape[1]), OPEN)
    for box in range(boxes):
        for feature in rng.choice(values.shape[1], 2):
            if rng.random() < 0.7:
                low[box, feature] = np.quantile(values[:, feature], rng.uniform(0.2, 0.5))
            if rng.random() < 0.7:
                high[box, feature] = np.quantile(values[:, feature], rng.uniform(0.5, 0.8))
    owners = rng.integers(0, classes, boxes)
    return Gate(low=low, high=high, owners=owners, k=0.6, exclusive=exclusive, stages=tuple(stages))


def table(features, low=0, high=31):
    return Tensor((features,), np.array(low), np.array(high))


def check(plan, codes, outside=None, **options):
    """Assert that the planned core equals the reference, under idling and stalls."""
    options = {"idle": 0.3, "stall": 0.4, "simulator": "icarus"} | options
    result, faults = check_core(verilog(plan), plan.model, plan.ports, codes, outside, **options)
    assert faults == []
    return result
