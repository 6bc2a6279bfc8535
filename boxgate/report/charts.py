"""The report's pictures, as SVG."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from sw.data.encoder import Encoded
from sw.model.gate import Gate
from sw.model.model import Model
from sw.model.stages import run

_PANELS, _POINTS = 6, 400
_INK = "#55606e"
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, so any script shows
    "svg.hashsalt": "boxgate",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    **dict.fromkeys(["axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
}


def colour(number: int) -> str:
    """A class's colour: ten strong ones, then their ten pale twins."""
    return to_hex(mpl.colormaps["tab20"]((2 * number + number // 10) % 20))


def boxes(model: Model, rows: Encoded) -> str | None:
    """The busiest boxes over the samples, each on the two features where it is most selective."""
    gate, labels = model.gate, model.labels
    if gate is None or labels is None:
        return None
    codes = rows.codes[:_POINTS].astype(np.int64)
    values = run(gate.stages, codes).reshape(len(codes), -1)
    colours = np.array([colour(n) for n in model.answer(codes).values])
    answered = model.answer(codes, rows.outside[:_POINTS]).by_gate
    taken_by = np.where(answered, gate.inside(codes).argmax(axis=0), -1)
    hits = np.bincount(taken_by[answered], minlength=len(gate.owners))
    busiest = np.argsort(-hits, kind="stable")[:_PANELS]

    svg = io.StringIO()
    with _panels(svg, len(busiest), columns=3, height=2.9) as panels:
        for axes, box in zip(panels, busiest, strict=False):
            low, high, owner = gate.low[box], gate.high[box], int(gate.owners[box])
            shut_out = ((values < low) | (values > high)).sum(axis=0)
            pair = np.resize(np.argsort(-shut_out, kind="stable"), 2).tolist()
            _draw_box(axes, values[:, pair], colours, taken_by == box, low[pair], high[pair], owner)
            share = f"answers {hits[box] / len(codes):.0%} as {_short(labels[owner])}"
            axes.set_title(f"Box {box + 1} {share}", loc="left", fontsize=9)
            _label(axes.xaxis, model, gate, pair[0])
            _label(axes.yaxis, model, gate, pair[1])
    return _inline(svg)


def signal(model: Model, rows: Encoded) -> str | None:
    """One signal into a filter, and what comes out."""
    if model.labels is not None:
        return None
    given = rows.codes[:1]
    traces = {"input code": given, "output": model.scores(given) * model.output_scale}
    svg = io.StringIO()
    with _panels(svg, 2, columns=1, height=1.8) as panels:
        for axes, (name, trace) in zip(panels, traces.items(), strict=True):
            axes.plot(trace.reshape(-1, trace.shape[-1])[:4096, :8], linewidth=1)
            axes.set(ylabel=name, xmargin=0)
        panels[-1].set_xlabel("step")
    return _inline(svg)


def _draw_box(
    axes: Axes,
    points: np.ndarray,
    colours: np.ndarray,
    taken: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    owner: int,
) -> None:
    # Whole numbers would hide each other.
    spread = points + np.random.default_rng(0).uniform(-0.35, 0.35, points.shape)
    for shade in np.unique(colours):
        for chosen, size, alpha in ((~taken, 3, 0.25), (taken, 4, 1.0)):
            x, y = spread[chosen & (colours == shade)].T
            axes.plot(x, y, "o", color=shade, markersize=size, alpha=alpha, markeredgewidth=0)
    first, last = points.min(axis=0), points.max(axis=0)
    margin = 1 + 0.04 * (last - first)
    low, high = np.maximum(low - 0.5, first - 2 * margin), np.minimum(high + 0.5, last + 2 * margin)
    outline = colour(owner)
    axes.add_patch(
        Rectangle(tuple(low), *(high - low), facecolor=f"{outline}18", edgecolor=outline)
    )
    x_limits, y_limits = zip(first - margin, last + margin, strict=True)
    axes.set(xlim=x_limits, ylim=y_limits)


def _label(axis: Axis, model: Model, gate: Gate, feature: int) -> None:
    """Name a feature, and where its codes are a straight map of the user's values, show those."""
    encoder, shape = model.encoder, model.input.shape
    if gate.stages:
        axis.set_label_text(f"output {feature} of the gate's stages")
        return
    place = tuple(map(int, np.unravel_index(feature, shape)))
    name = f"value at {place}" if len(shape) > 1 else _short(encoder.names[feature])
    scale, offset = encoder.scale[place[-1]], encoder.offset[place[-1]]
    if place[-1] in encoder.ranked or not scale:
        axis.set_label_text(f"{name}, as a code")
        return
    first, last = (np.array(axis.get_view_interval()) - offset) / scale
    ticks = [t for t in MaxNLocator(5).tick_values(first, last) if first <= t <= last]
    axis.set_ticks(np.array(ticks) * scale + offset, [f"{tick:g}" for tick in ticks])
    axis.set_label_text(name)


def _short(text: object) -> str:
    words = " ".join(str(text).split())
    return words if len(words) <= 24 else words[:23] + "…"


@contextmanager
def _panels(svg: io.StringIO, count: int, *, columns: int, height: float) -> Iterator[list[Axes]]:
    rows = -(-count // columns)
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure((10, rows * height), layout="constrained")
        yield [figure.add_subplot(rows, columns, n + 1) for n in range(count)]
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", transparent=True, metadata=unsigned)


def _inline(svg: io.StringIO) -> str:
    text = svg.getvalue()
    return text[text.index("<svg") :]
