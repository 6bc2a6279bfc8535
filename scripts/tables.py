"""Measure training on the eight public tables, and print the tables of docs/training.md.

python -m scripts.tables [budget] [boxes] [time] [search] [rare] [million] [convert]
"""

import argparse
import resource
from functools import partial

import numpy as np
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from scripts.datasets import TABLES, load, split
from scripts.markdown import header, row, timed
from sw.data.encoder import Encoder
from sw.data.labels import class_numbers, classes_of
from sw.train.convert import convert
from sw.train.gates import add_gate
from sw.train.measure import accuracy
from sw.train.options import Options
from sw.train.pipeline import train
from sw.train.search import search
from sw.train.svm import fit_svm


def budget(seeds: range) -> None:
    """Default training: what compression, quantising and the gate cost, and what they save."""
    header(
        "Table",
        "Float",
        "Compressed",
        "Whole model",
        "Balanced loss",
        "Vectors",
        "Centres",
        "Ratio",
        "k",
    )
    means = []
    for name in TABLES:
        runs = []
        for seed in seeds:
            X, y, *test = split(name, seed)
            model = train(X, y, Options(jobs=1), (test[0], test[1]))
            info, figures = model.info, model.info["accuracy"]
            vectors, balanced = info["support_vectors"], figures["balanced_float"]
            scores = figures["float"], info["steps"][1]["accuracy"], figures["fixed"]
            sizes = vectors, model.centres, vectors / model.centres
            runs.append([*scores, balanced - figures["balanced_fixed"], *sizes, info["gate_k"]])
        means.append(mean := np.mean(np.array(runs), axis=0))
        row(
            name,
            *(f"{v:.2f}" for v in mean[:4]),
            *(f"{v:.0f}" for v in mean[4:7]),
            f"{mean[7]:.0%}",
        )
    ratio = f"median {np.median(np.array(means), axis=0)[6]:.0f}"
    row("mean", *(f"{v:.2f}" for v in np.mean(np.array(means), axis=0)[:4]), "", "", ratio, "")


def boxes(seeds: range) -> None:
    """Both gates over the inputs, in front of the uncompressed SVM."""
    header("Table", "`aabb` k", "Loss", "`boxes` k", "Loss", "Comparators", "Seconds")
    means = []
    for name in TABLES:
        runs = []
        for seed in seeds:
            X, y, X_test, y_test = split(name, seed)
            model = train(X, y, Options(compress=False, gate="none", jobs=1), (X_test, y_test))
            labels, classes = classes_of(y)
            codes, test = model.encoder.encode(X).codes, model.encoder.encode(X_test)
            truth, run = class_numbers(labels, y_test), []
            for kind in ("aabb", "boxes"):
                gated, seconds = timed(partial(add_gate, model, codes, classes, Options(gate=kind)))
                answers = gated.answer(*test)
                loss = model.info["accuracy"]["fixed"] - accuracy(truth, answers.values)
                run += [
                    answers.by_gate.mean(),
                    loss,
                    gated.gate.comparators if gated.gate else 0,
                    seconds,
                ]
            runs.append(run[:2] + run[4:])
        means.append(mean := np.mean(np.array(runs), axis=0))
        row(name, *map(format, mean, (".0%", ".2f", ".0%", ".2f", ".0f", ".0f"), strict=True))
    row(
        "median",
        *map(
            format,
            np.median(np.array(means), axis=0),
            (".0%", ".2f", ".0%", ".2f", ".0f", ".0f"),
            strict=True,
        ),
    )


def training_time(_: range) -> None:
    """Default training on a whole table, its cross-validation included."""
    import jax

    header("Table", "Rows", "Processor seconds", "Reported accuracy")
    for name in TABLES:
        X, y = load(name)
        jax.clear_caches()
        model, seconds = timed(partial(train, X, y, Options()))
        row(name, f"{len(y):,}", f"{seconds:.0f}", f"{model.info['accuracy']['fixed']:.2f}")


def searches(seeds: range) -> None:
    header("Table", "`grid`", "Seconds", "`pso`", "Seconds", "`two-level`", "Seconds", "Speed-up")
    for name in ("spambase", "banana", "penbased"):
        runs = []
        for seed in seeds:
            X, y, X_test, y_test = split(name, seed)
            encoder, (labels, classes) = Encoder.fit(X), classes_of(y)
            codes, test, run = encoder.encode(X).codes, encoder.encode(X_test).codes, []
            for method in ("grid", "pso", "two-level"):
                options = Options(search=method, seed=seed, jobs=1)
                setting, seconds = timed(partial(search, codes, classes, options))
                answers = fit_svm(codes, classes, setting).predict(test)
                run += [accuracy(class_numbers(labels, y_test), answers), seconds]
            runs.append(run)
        mean = np.mean(np.array(runs), axis=0)
        row(name, *map(format, mean, (".2f", ".1f") * 3, strict=True), f"{mean[3] / mean[5]:.1f}")


def rare(seeds: range) -> None:
    """One class of penbased thinned to 1% of the training rows. The test rows keep all of it."""
    header("Rare digit", "Float recall", "Whole model's recall", "Centres")
    for seed in seeds:
        X, y, X_test, y_test = split("penbased", seed)
        digit = (3, 5, 8)[seed % 3]
        kept = (y != digit) | (np.cumsum(y == digit) <= np.sum(y != digit) / 99)
        test = X_test[y_test == digit], y_test[y_test == digit]
        model = train(X[kept], y[kept], Options(jobs=1), test)
        recalls = (model.info["accuracy"][key] for key in ("float", "fixed"))
        row(digit, *(f"{recall:.1f}" for recall in recalls), model.centres)


def million(_: range) -> None:
    X, y = make_classification(1_000_000, 30, n_informative=12, n_classes=4, random_state=0)
    model, seconds = timed(partial(train, X, y, Options()))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    header("Processor seconds", "Peak GB", "Float", "Whole model", "Centres")
    figures = (f"{model.info['accuracy'][key]:.2f}" for key in ("float", "fixed"))
    row(f"{seconds:.0f}", f"{peak:.1f}", *figures, model.centres)


def converted(_: range) -> None:
    header("Source", "Agreement on test rows", "Bits of input", "Bits of kernel value")
    for title, name, source in [
        ("`SVC(C=1000)`", "banana", SVC(C=1000)),
        ("`MinMaxScaler`, `SVC(C=1000)`", "spambase", make_pipeline(MinMaxScaler(), SVC(C=1000))),
        ("`StandardScaler`, `SVC()`", "wdbc", make_pipeline(StandardScaler(), SVC())),
        ("`SVC()`", "digits", SVC()),
    ]:
        X, y, X_test, _y = split(name)
        model = convert(source.fit(X, y), X)
        agreement = accuracy(source.predict(X_test), model.predict(X_test))
        widths = (model.tensors[n].bits for n in (0, 2))
        row(f"{title} on {name}", f"{agreement:.2f}", *widths)


MEASUREMENTS = {
    "million": million,  # first, as it reports the process's peak memory
    "budget": budget,
    "boxes": boxes,
    "time": training_time,
    "search": searches,
    "rare": rare,
    "convert": converted,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(MEASUREMENTS)}; default all")
    parser.add_argument("--splits", type=int, default=3, help="70/30 splits to average over")
    parser.add_argument("--first", type=int, default=0, help="the first split's seed")
    given = parser.parse_args()
    if unknown := set(given.names) - set(MEASUREMENTS):
        parser.error(f"no measurement is called {unknown.pop()}")
    for name in given.names or MEASUREMENTS:
        MEASUREMENTS[name](range(given.first, given.first + given.splits))


if __name__ == "__main__":
    main()
