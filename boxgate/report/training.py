"""The figures of a model, before any hardware."""

from typing import Any

from sw.model.model import Model


def model_figures(model: Model) -> dict[str, Any]:
    """What `train --json` prints, and `report.json` starts with."""
    info, gate = model.info, model.gate
    return {
        "accuracy": {"float": None, "fixed": None} | (info.get("accuracy") or {}),
        "gate": {
            "k": info.get("gate_k", gate.k) if gate else 0.0,
            "comparators": gate.comparators if gate else 0,
            "boxes": len(gate.owners) if gate else 0,
        },
        "macs_per_sample": model.macs_per_sample,
        "centres": model.centres,
        "model": {key: value for key, value in info.items() if key not in ("accuracy", "gate_k")},
    }
