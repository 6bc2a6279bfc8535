"""The FPGA peer: a network trained by HGQ2, and turned into Verilog by alkaid."""

# pyright: reportMissingImports=false

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

os.environ["KERAS_BACKEND"] = "jax"

import keras
from alkaid.codegen import RTLModel
from alkaid.converter import trace_model
from alkaid.trace import HWConfig, trace
from hgq.config import LayerConfigScope, QuantizerConfigScope
from hgq.layers import QDense
from hgq.utils import trace_minmax
from hgq.utils.sugar import BetaScheduler, FreeEBOPs

MODULE = "peer"
_HIDDEN = 32
_NOISE = 0.1
_COPIES = 50
_EPOCHS = 400
_PRESSURES = (5e-7, 1e-4)


@dataclass(frozen=True)
class Peer:
    accuracy: float
    sources: list[Path]


def networks(
    data: Sequence[np.ndarray], budgets: Sequence[int], folder: Path, seed: int
) -> list[Peer]:
    """One run under a rising cost term, and its first network within each budget of EBOPs."""
    X, y, X_test, y_test = data
    top, rng = np.abs(X).max(), np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)
    model = _model(X.shape[1], y.max() + 1)
    pressures = np.geomspace(*_PRESSURES, _EPOCHS)
    clean = np.tile(X / top, (_COPIES, 1)).astype(np.float32)
    callbacks = [BetaScheduler(lambda epoch: pressures[epoch]), FreeEBOPs()]
    peers: dict[int, Peer] = {}
    for epoch in range(_EPOCHS):
        noisy = (clean + rng.normal(0, _NOISE, clean.shape)).clip(0, 1).astype(np.float32)
        run = {"initial_epoch": epoch, "epochs": epoch + 1, "callbacks": callbacks, "verbose": 0}
        ebops = model.fit(noisy, np.tile(y, _COPIES), 256, **run).history["ebops"][0]
        for budget in budgets:
            if budget not in peers and (ebops <= budget or epoch + 1 == _EPOCHS):
                logic = _logic(model, noisy)
                right = logic.predict((X_test / top).astype(np.float32)).argmax(axis=1) == y_test
                peers[budget] = Peer(100 * right.mean(), _verilog(logic, folder / str(budget)))
        if len(peers) == len(budgets):
            break
    return [peers[budget] for budget in budgets]


def _model(features: int, classes: int) -> Any:
    values = {"overflow_mode": "WRAP", "round_mode": "TRN", "f0": 4}  # these cost no logic
    with (
        QuantizerConfigScope(place="datalane", default_q_type="kif", **values),
        QuantizerConfigScope(place="weight", default_q_type="kbi", overflow_mode="SAT_SYM"),
        LayerConfigScope(enable_ebops=True, beta0=_PRESSURES[0]),
    ):
        layers = [QDense(_HIDDEN, activation="relu"), QDense(int(classes))]
        model = keras.Sequential([keras.Input((features,)), *layers])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(3e-3), loss, steps_per_execution=32)
    return model


def _logic(model: Any, typical: np.ndarray) -> Any:
    """The network as alkaid's adder graph. Calibrating changes widths, so they are put back."""
    state = [variable.numpy() for variable in model.variables]
    trace_minmax(model, typical, batch_size=len(typical))
    logic = trace(*trace_model(model, HWConfig(1, 1, -1), {"hard_dc": 5}))
    for variable, value in zip(model.variables, state, strict=True):
        variable.assign(value)
    return logic


def _verilog(logic: Any, folder: Path) -> list[Path]:
    """A register after every adder, which is its fastest setting."""
    RTLModel(logic, folder, MODULE, latency_cutoff=1).write()
    return sorted(path for path in (folder / "src").rglob("*.v") if "wrapper" not in path.name)
