"""Repeat Doroshenko and Dovgal's experiments, and print the tables of docs/papers.md.

python -m scripts.paper_gate
"""

from dataclasses import replace
from functools import partial

import numpy as np

from boxgate.builder.design import Design, plan_for
from boxgate.settings import BuildOptions
from scripts.markdown import header, row, seconds
from sw.data.encoder import Encoded
from sw.model.model import Model
from sw.train.gates import bounding_boxes
from sw.train.options import Kind, Options
from sw.train.pipeline import train

ROWS = 10_000
SHARES = np.arange(9, 0, -1) / 10
_SIMULATED = 200


def problem(kind: Kind, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Two classes on the unit square, whose boundary crosses the middle half of it.

    It is straight for the perceptron, as in the paper, and otherwise a noisy wave.
    """
    X = rng.random((count, 2))
    if kind == "perceptron":
        return X, (X[:, 0] > 0.25 + X[:, 1] / 2).astype(int)
    wave = 0.5 + 0.22 * np.sin(4 * np.pi * X[:, 1]) + rng.uniform(-0.03, 0.03, count)
    return X, (X[:, 0] > wave).astype(int)


def mixed(by_gate: np.ndarray, k: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffled rows, of which the gate answers the share `k`."""
    hits = round(k * count)
    parts = np.flatnonzero(by_gate)[:hits], np.flatnonzero(~by_gate)[: count - hits]
    return rng.permutation(np.concatenate(parts))


def cycles(design: Design, codes: np.ndarray) -> float:
    samples = Encoded(codes, np.zeros(len(codes), bool))
    run, faults = design.simulation.check(samples, _SIMULATED * design.plan.main_cycles)
    if faults:
        raise RuntimeError("\n".join(faults))
    return run.cycles_per_sample


def falls(kind: Kind) -> None:
    """One classifier, with and without the paper's gate, on test rows mixed to each k."""
    rng = np.random.default_rng(0)
    X, y = problem(kind, 3 * ROWS, rng)
    options = Options(model=kind, gate="aabb", compress=False)
    gated = train(*problem(kind, ROWS, rng), options, (X, y))
    models: list[Model] = [replace(gated, gate=None), gated]
    designs = [Design(plan_for(model, BuildOptions()), BuildOptions()) for model in models]
    codes = gated.encoder.encode(X).codes
    by_gate = gated.answer(codes).by_gate
    alone = cycles(designs[0], codes[:20])

    header(f"`{kind}`: k", "Errors", "Gated", "ms", "Gated", "Fall", "Cycles", "Gated", "Fall")
    for k in SHARES:
        rows = mixed(by_gate, k, ROWS, rng)
        errors = [np.sum(model.answer(codes[rows]).values != y[rows]) for model in models]
        before, after = (1e3 * seconds(partial(model.answer, codes[rows])) for model in models)
        behind = cycles(designs[1], codes[mixed(by_gate, k, _SIMULATED, rng)])
        software = f"{before:.2f}", f"{after:.2f}", f"{1 - after / before:.0%}"
        row(k, *errors, *software, f"{alone:.1f}", f"{behind:.1f}", f"{1 - behind / alone:.1%}")


def fitting() -> None:
    rng = np.random.default_rng(0)

    def milliseconds(rows: int, features: int) -> str:
        codes, classes = rng.integers(256, size=(rows, features)), rng.integers(2, size=rows)
        return f"{1e3 * seconds(partial(bounding_boxes, codes, classes)):.2f}"

    counts, widths = range(10_000, 50_001, 10_000), range(2, 11, 2)
    header("Rows, of 2 features", *(f"{count:,}" for count in counts))
    row("ms", *(milliseconds(count, 2) for count in counts))
    header("Features, of 10,000 rows", *widths)
    row("ms", *(milliseconds(ROWS, width) for width in widths))


if __name__ == "__main__":
    for name in ("knn", "svm", "perceptron"):
        falls(name)
    fitting()
