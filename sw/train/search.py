"""Choosing an SVM's kernel, its parameters and C."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from sw.model.tensor import Ints
from sw.progress import say
from sw.train.kernels import Kernel
from sw.train.options import Kernel as KernelName
from sw.train.options import Options
from sw.train.splits import folds, subsample
from sw.train.svm import Setting, normalised
from sw.train.swarm import Space, swarm_search
from sw.train.trials import Trial, score, workers
from sw.train.two_level import two_level_search

_MOST_ROWS = {"grid": 2000, "pso": 8000, "two-level": 12_000}
_CS = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


def search(x: np.ndarray, classes: Ints, options: Options) -> Setting:
    """The best setting that `options.search` finds for flat rows `x`."""
    rng = np.random.default_rng(options.seed)
    rows = subsample(classes, _MOST_ROWS[options.search], rng)
    if len(rows) < len(x) and options.search != "grid":
        say(f"searching on {len(rows):,} of the {len(x):,} rows")
    z, classes = normalised(x)[0][rows], classes[rows]
    with workers(options.jobs, options.scheduler):
        if options.search == "grid":
            return _grid_search(z, classes, options.kernel or "rbf", rng)
        method = swarm_search if options.search == "pso" else two_level_search
        return method(z, classes, Space(options.kernel), rng)


def _kernels(name: KernelName) -> list[Kernel]:
    """From smooth to wiggly."""
    if name == "poly":
        return [Kernel(name, g, 1.0, d) for g, d in ((0.3, 2), (1, 2), (1, 3), (1, 4), (1, 5))]
    if name == "poly-homogeneous":
        return [Kernel(name, 1.0, 0.0, degree) for degree in (1, 2, 3, 4)]
    if name == "sigmoid":
        return [Kernel(name, gamma, -1.0) for gamma in (0.1, 0.25, 0.5, 1.0, 2.0)]
    return [Kernel(name, gamma) for gamma in (0.06, 0.2, 0.6, 1.5, 4.0, 12.0)]


def _grid_search(
    z: np.ndarray, classes: Ints, name: KernelName, rng: np.random.Generator
) -> Setting:
    trials = [Trial(z, classes, *fold) for fold in folds(classes, 5 if len(z) < 800 else 3, rng)]
    settings = [Setting(kernel, C) for kernel in _kernels(name) for C in _CS]
    merits = score(trials, settings).reshape(-1, len(_CS))
    # A lone peak is luck, so a cell shares its merit with those of the next lower and higher C.
    best = merits.max()
    merits = np.maximum(merits, best - 2)
    merits = (merits + uniform_filter1d(merits, 3, mode="nearest")) / 2
    # A smoother kernel compresses better, so each step rougher must win by a part of the noise.
    noise = np.sqrt(best * (100 - best) / len(z))
    return settings[np.argmax(merits - 0.25 * noise * np.arange(len(merits))[:, None])]
