"""Find a known echo in a synthetic subsurface radar trace, with a matched and a learned filter.

    python -m scripts.radar [--picture docs/radar.png] [--save FOLDER]

Gains are measured on traces that neither filter has seen.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from matplotlib.figure import Figure
from scipy.signal import chirp, convolve
from scipy.signal.windows import tukey

from sw.files import atomic
from sw.model.model import Model
from sw.train.options import Options
from sw.train.pipeline import train

LENGTH = 256
PULSE = tukey(33, 0.3)[1:-1] * chirp(np.arange(31), 0.04, 30, 0.3)
"""What the radar sends: a sweep from 0.04 to 0.3 cycles a sample."""
NOISE = 0.6


def traces(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Noisy traces, and the ground behind them: three reflectors each, the deeper the fainter."""
    ground = np.zeros((count, LENGTH))
    depths = rng.integers(len(PULSE), LENGTH - len(PULSE), (count, 3))
    strengths = rng.uniform(1.0, 1.5, depths.shape) * np.exp(-depths / (2 * LENGTH))
    np.put_along_axis(ground, depths, strengths, axis=1)
    return echoes(ground) + rng.normal(0, NOISE, ground.shape), ground


def echoes(ground: np.ndarray) -> np.ndarray:
    return convolve(ground, PULSE[None], "same")


def matched(signals: np.ndarray) -> np.ndarray:
    """The matched filter in floating point. Its taps are the pulse, backwards."""
    return convolve(signals, PULSE[None, ::-1], "same")


def gain_db(outputs: np.ndarray, ground: np.ndarray) -> float:
    """An echo's squared peak over all that is not echo, against the same at the input."""
    ideal = matched(echoes(ground))
    scale = (outputs * ideal).sum() / (ideal**2).sum()
    after = (scale * (PULSE**2).sum()) ** 2 / np.mean((outputs - scale * ideal) ** 2)
    return float(10 * np.log10(after / (np.abs(PULSE).max() / NOISE) ** 2))


def found(outputs: np.ndarray, ground: np.ndarray) -> float:
    """The percentage of traces whose highest output is within a sample of a reflector."""
    near = convolve(ground > 0, np.ones((1, 3)), "same", "direct") > 0
    return 100 * float(near[np.arange(len(ground)), outputs.argmax(axis=1)].mean())


def draw(path: Path, ground: np.ndarray, rows: dict[str, np.ndarray]) -> None:
    figure = Figure((8, 1.5 * len(rows) + 0.5), layout="constrained")
    for axes, (title, values) in zip(
        figure.subplots(len(rows), sharex=True), rows.items(), strict=True
    ):
        for depth in np.flatnonzero(ground):
            axes.axvline(float(depth), color="#f2c078", linewidth=5)
        axes.plot(values, color="#1f4e79", linewidth=1)
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xlim(0, LENGTH - 1)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Sample (two-way travel time); bands mark the reflectors", fontsize=10)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=100)


def main(
    picture: Annotated[Path, typer.Option(help="Where to draw one trace.")] = Path("radar.png"),
    save: Annotated[Path | None, typer.Option(help="A folder for the models and traces.")] = None,
) -> None:
    """Find a known echo in a synthetic subsurface radar trace."""
    rng = np.random.default_rng(0)
    (signals, ground), (unseen, truth) = traces(2000, rng), traces(2000, rng)
    peaks = convolve(ground, [[0.5, 1, 0.5]], "same")
    models: dict[str, Model] = {
        "matched": train(signals, None, Options(model="filter", taps=tuple(PULSE[::-1]))),
        "learned": train(signals, peaks, Options(model="filter", layers="conv4k31,conv4k5")),
    }
    given, learned = (model.predict(unseen) for model in models.values())
    print(f"gain, floating point: {gain_db(matched(unseen), truth):.3f} dB")
    print(f"gain, integers:       {gain_db(given, truth):.3f} dB")
    for name, outputs in (("raw", unseen), ("matched", given), ("learned", learned)):
        print(f"highest peak on a reflector, {name}: {found(outputs, truth):.1f}%")
    rows = {
        "The trace": unseen[0],
        "Through the matched filter, in integers": given[0],
        "Through the learned filter, in integers": learned[0],
    }
    draw(picture, truth[0], rows)
    if save:
        for name, model in models.items():
            model.save(save / f"{name}.npz")
        with atomic(save / "traces.npz") as scratch:
            np.savez(scratch, X=signals, y=peaks)


if __name__ == "__main__":
    typer.run(main)
