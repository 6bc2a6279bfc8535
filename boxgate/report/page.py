"""`report.html`: one file that needs no network."""

from dataclasses import asdict
from typing import Any

import numpy as np

from boards.table import RESOURCE_NAMES, board
from boxgate.builder.checks import SIGNOFF, Measured
from boxgate.report import charts
from boxgate.templates import fill
from sw.model.model import Model

_MOST_CLASSES = 24


def render(report: dict[str, Any], model: Model, measured: Measured) -> str:
    target = board(report["board"])
    labels = [] if model.labels is None else [str(label) for label in model.labels.tolist()]
    return fill(
        "report/report.html",
        r=report,
        board=target,
        checks=SIGNOFF,
        shape=[size for size in model.input.shape if size > 1] or [1],
        legend=[(label, charts.colour(n)) for n, label in enumerate(labels[:_MOST_CLASSES])],
        classes=len(labels),
        misses=1 - model.gate.k if model.gate else 1,
        confusion=_confusion(model.info.get("confusion"), labels),
        boxes=charts.boxes(model, measured.rows),
        signal=charts.signal(model, measured.rows),
        resources=_resources(report, asdict(target.capacity)),
    )


def _confusion(counts: list[list[int]] | None, labels: list[str]) -> dict[str, Any] | None:
    """The whole matrix, or of a large one the classes that are most often mistaken."""
    if not counts:
        return None
    matrix = np.array(counts)
    errors = matrix.sum(axis=0) + matrix.sum(axis=1) - 2 * matrix.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:_MOST_CLASSES])
    return {
        "labels": [labels[n] for n in shown],
        "counts": matrix[np.ix_(shown, shown)].tolist(),
        "totals": matrix.sum(axis=1)[shown].tolist(),
    }


def _resources(report: dict[str, Any], capacity: dict[str, int]) -> list[dict[str, Any]]:
    source = report if report["resources"] else report["plan"]
    return [
        {
            "name": name,
            "used": source["resources"][key],
            "core": source["core_resources"][key],
            "planned": report["plan"]["resources"][key],
            "capacity": capacity[key],
            "share": source["resources"][key] / capacity[key],
        }
        for key, name in RESOURCE_NAMES.items()
    ]
