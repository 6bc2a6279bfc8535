"""The core in someone else's design, with nothing but the files beside it."""

import json
import shutil

import numpy as np
import pytest
from amaranth.back import verilog
from amaranth.lib import wiring

import boxgate
from sim.compilers import SimulationError, execute
from sim.core import check_core
from sim.harness import run_bench
from sw.model.stages import Window
from sw.model.tensor import Tensor
from sw.model.vectors import check_vectors
from tests.boxgate.models import tiny_model
from tests.hw.models import dense, model_of


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    return boxgate.build(tiny_model(), folder, bitstream=False, name="sorter").folder


@pytest.fixture(scope="module")
def smoother(tmp_path_factory):
    x = Tensor((1, 12, 1), np.array(-8), np.array(7))
    model = model_of(x, [Window((1, 3)), dense(np.random.default_rng(0), 3, 3)])
    folder = tmp_path_factory.mktemp("filter")
    return boxgate.build(model, folder, bitstream=False, name="smoother", optimize="area").folder


def icarus(folder, *files):
    execute(["iverilog", "-g2005", "-o", "core_tb", *files], folder)
    return execute(["vvp", "core_tb"], folder)


@pytest.mark.slow
@pytest.mark.parametrize("core", ["classifier", "smoother"])
def test_the_testbench_passes_and_can_fail(request, core, tmp_path):
    folder = shutil.copytree(request.getfixturevalue(core), tmp_path / "copy")
    assert "PASS" in icarus(folder, "core_tb.v", "core.v", "core_cells.v")
    *lines, last = (folder / "core_tb.mem").read_text().split()
    (folder / "core_tb.mem").write_text("\n".join([*lines, f"{int(last, 16) ^ 1:x}"]))
    with pytest.raises(SimulationError, match="1 of them wrong"):
        icarus(folder, "core_tb.v", "core.v", "core_cells.v")


def test_two_cores_live_in_one_design(classifier, smoother, tmp_path):
    """Both testbenches run side by side; neither may end the simulation for the other."""
    files = [classifier / "core.v", smoother / "core.v", smoother / "core_cells.v"]
    for n, folder in enumerate((classifier, smoother)):
        shutil.copy(folder / "core_tb.mem", tmp_path / f"{n}.mem")
        bench = (folder / "core_tb.v").read_text().replace("core_tb.mem", f"{n}.mem")
        files.append(tmp_path / f"{n}.v")
        files[-1].write_text(bench.replace("$finish", "#100000 $finish"))
    assert icarus(tmp_path, *files).count("PASS") == 2


def test_axi_frames_packed_by_the_data_sheet_get_the_models_answers(classifier):
    sheet, model = json.loads((classifier / "core.json").read_text()), boxgate.load(classifier)
    layout, channels = sheet["samples"], sheet["encoding"]["channels"]
    rows = np.random.default_rng(0).uniform(-2, 17, (40, 3))
    frames = []
    for row in rows:
        raw = [round(x * c["scale"] + c["offset"]) for x, c in zip(row, channels, strict=True)]
        codes = [min(max(x, c["low"]), c["high"]) for x, c in zip(raw, channels, strict=True)]
        beats = (codes[n : n + layout["lanes"]] for n in range(0, 3, layout["lanes"]))
        words = (sum(code << n * layout["bits"] for n, code in enumerate(beat)) for beat in beats)
        size = sheet["ports"]["s_axis_tdata"] // 8
        frames.append(
            (b"".join(word.to_bytes(size, "little") for word in words), int(raw != codes))
        )

    bench = "tests.boxgate.axi_bench"
    results = run_bench([classifier / "core.v"], "sorter", bench, frames, tests=2)
    assert [sheet["labels"][data[0]] for data, _ in results] == model.predict(rows).tolist()
    assert [user for _, user in results] == model.answer(
        *model.encoder.encode(rows)
    ).by_gate.tolist()


def test_the_core_is_an_amaranth_component():
    model = tiny_model()
    core = boxgate.core(model)
    assert isinstance(core, wiring.Component)
    text = verilog.convert(core, name="mine")
    assert check_core(text, model, core.plan.ports, *check_vectors(model), top="mine")[1] == []
