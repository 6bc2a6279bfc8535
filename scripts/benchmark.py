"""Train, build and measure each row of docs/benchmarks.md, with its peer in the same run.

python -m scripts.benchmark [svm] [cnn] [small] [mlp] [array]

It needs the `bench` extra. Finished models and builds are used again, so a run can be resumed.
"""

# ruff: noqa: B019 (there is one Bench, so its caches hold nothing up)

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import boxgate
from boards import flow
from boards.table import DEFAULT_BOARD, Resources, board
from boxgate.builder.cache import cached_training
from boxgate.words import rate
from scripts import peer_cpu
from scripts.datasets import split
from scripts.markdown import header, row
from sw.model.model import Model
from sw.train.options import Options

SPLITS = range(3)
WORK = {
    "svm": ("digits", Options()),
    "cnn": ("fashion", Options(model="cnn")),
    "small": ("digits", Options(model="mlp", max_loss=1.0)),
    "mlp": ("digits", Options(model="mlp")),
    "array": ("digits", Options(compress=False, gate="none")),
}
PEER_EBOPS = {"mlp": 5000, "small": 3000}
"""HGQ2's own measure of cost, at which its networks come near the accuracies of those rows."""


def area(used: Resources) -> int:
    return used.lut + 100 * (used.dsp + used.bram18)


@dataclass(frozen=True)
class Bench:
    """Accuracy is always the mean of all splits. Hardware is made for the first `built` of them."""

    folder: Path
    built: int

    def splits(self, name: str) -> range:
        return SPLITS[: 1 if WORK[name][0] == "fashion" else None]

    @cache
    def model(self, name: str, seed: int) -> Model:
        table, options = WORK[name]
        X, y, X_test, y_test = split(table, seed)
        return cached_training(X, y, options, (X_test, y_test))

    def accuracy(self, name: str) -> float:
        return _mean(self.splits(name), lambda s: self.model(name, s).info["accuracy"]["fixed"])

    @cache
    def reports(self, name: str) -> list[dict[str, Any]]:
        """Of whole designs that passed sign-off, with cycles simulated on the test rows."""
        return [
            boxgate.build(
                self.model(name, seed),
                self.folder / f"{name}-{seed}",
                data=split(WORK[name][0], seed)[2],
            ).report
            for seed in self.splits(name)[: self.built]
        ]

    def figure(self, name: str, key: str) -> float:
        return _mean(self.reports(name), lambda report: report[key])

    def bare(self, sources: list[Path], top: str, name: str) -> flow.Measured:
        """Our cores and the peer's go through this same call."""
        folder, scores = self.folder / "bare" / name, ("score_tdata", "score_tvalid")
        return flow.measure(sources, top, board(DEFAULT_BOARD), folder, unused=scores)

    @cache
    def peer_networks(self, seed: int) -> dict[str, Any]:
        from scripts.peer_hgq import networks

        folder = self.folder / f"hgq-{seed}"
        found = networks(split("digits", seed), list(PEER_EBOPS.values()), folder, seed)
        return dict(zip(PEER_EBOPS, found, strict=True))


def _mean(items: Any, value: Callable[[Any], float]) -> float:
    return float(np.mean([value(item) for item in items]))


def _result(work: str, ours: str, peer: str, ratio: float) -> list[str]:
    return [work, ours, peer, f"{ratio:,.1f}"]


def svm(bench: Bench) -> list[list[str]]:
    ours, model = bench.figure("svm", "samples_per_second"), bench.model("svm", 0)
    said = f"{rate(ours)} samples/s at {bench.accuracy('svm'):.1f}%"
    svcs = [peer_cpu.svc(*split("digits", seed)) for seed in SPLITS]
    svc, right = _mean(svcs, lambda run: run["rate"]), _mean(svcs, lambda run: run["accuracy"])
    numpy = peer_cpu.numpy_kernel_rate(model, model.encoder.encode(split("digits")[2]).codes)
    return [
        _result("`svm`", said, f"scikit-learn's `SVC`: {rate(svc)} at {right:.1f}%", ours / svc),
        _result("", "", f"NumPy, with our {model.centres} centres: {rate(numpy)}", ours / numpy),
    ]


def cnn(bench: Bench) -> list[list[str]]:
    model, (report,) = bench.model("cnn", 0), bench.reports("cnn")
    peer = peer_cpu.onnx_runtime(model, model.encoder.encode(split("fashion")[2]).codes)
    ours, wait = report["samples_per_second"], report["latency_cycles"] / report["clock_mhz"]
    said = f"{rate(ours)} images/s at {bench.accuracy('cnn'):.1f}%"
    return [
        _result("`cnn`", said, f"ONNX Runtime: {rate(peer['rate'])}", ours / peer["rate"]),
        _result(
            "", f"{wait:.1f} µs an image", f"{peer['latency_us']:.1f} µs", peer["latency_us"] / wait
        ),
    ]


def network(bench: Bench, name: str) -> list[list[str]]:
    from scripts.peer_hgq import MODULE

    def per_area(cores: list[flow.Measured], cycles: float, accuracy: float) -> tuple[float, str]:
        size, fmax = _mean(cores, lambda c: area(c.resources)), _mean(cores, lambda c: c.fmax_mhz)
        figure = fmax * 1e6 / cycles / size
        return figure, f"{rate(figure)} per LUT at {accuracy:.1f}% ({size:,.0f}, {fmax:.0f} MHz)"

    cycles, seeds = bench.figure(name, "cycles_per_sample"), SPLITS[: bench.built]
    folders = [bench.folder / f"{name}-{seed}" for seed in seeds]
    cores = [bench.bare([folder / "core.v"], "boxgate_core", folder.name) for folder in folders]
    peers = [bench.peer_networks(seed)[name] for seed in SPLITS]
    theirs = [bench.bare(peers[seed].sources, MODULE, f"hgq-{name}-{seed}") for seed in seeds]
    ours, said = per_area(cores, cycles, bench.accuracy(name))
    peer, peer_said = per_area(theirs, 1, _mean(peers, lambda each: each.accuracy))
    return [_result(f"`{name}`", said, f"HGQ2 and alkaid: {peer_said}", ours / peer)]


def array(bench: Bench) -> list[list[str]]:
    reports, dsps = bench.reports("array"), board(DEFAULT_BOARD).capacity.dsp
    ours = _mean(reports, lambda report: report["macs_per_sample"] * report["samples_per_second"])
    peer = f"One a cycle on each of {dsps} DSPs at 200 MHz: {rate(dsps * 200e6)}"
    return [_result("`array`", f"{rate(ours)} multiply-adds/s", peer, ours / (dsps * 200e6))]


def designs(bench: Bench, names: list[str]) -> None:
    """Each routed design, with what `--estimate` said of it in brackets."""
    sizes = {"lut": "LUTs", "dsp": "DSPs", "bram18": "Block RAMs"}
    header("Design", *sizes.values(), "Cycles a sample", "Fmax", "Clock", "Core's rate", "UART's")
    for name in names:
        for seed, report in enumerate(bench.reports(name)):
            plan = report["plan"]
            row(
                f"`{name}`, split {seed}",
                *(f"{report['resources'][key]:,} ({plan['resources'][key]:,})" for key in sizes),
                f"{report['cycles_per_sample']:.2f} ({plan['cycles_per_sample']:.2f})",
                *(f"{report[key]:.0f}" for key in ("fmax_mhz", "clock_mhz")),
                *(rate(report[key]) for key in ("samples_per_second", "link_samples_per_second")),
            )
    print("\n", bench.reports(names[0])[0]["tools"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(WORK)}; default all")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/benchmark"))
    parser.add_argument("--built", type=int, default=1, help="splits to make hardware for")
    given = parser.parse_args()
    if unknown := set(names := given.names or list(WORK)) - set(WORK):
        parser.error(f"no row is called {unknown.pop()}")
    bench, own = Bench(given.output, given.built), {"svm": svm, "cnn": cnn, "array": array}
    header("Row", "boxgate", "Peer", "Ratio")
    for name in names:
        for cells in own[name](bench) if name in own else network(bench, name):
            row(*cells)
    designs(bench, names)


if __name__ == "__main__":
    main()
