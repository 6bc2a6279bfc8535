"""The command line, as far as it needs no Xilinx tool."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import boxgate
from boards.table import BOARDS
from tests.boxgate.models import LABELS


@pytest.fixture
def blobs(tmp_path):
    rng = np.random.default_rng(0)
    lines = [
        f"{rng.normal(4 * n):.2f},{name},{rng.normal(-4 * n):.2f}"
        for n, name in enumerate(["007", "NA"])
        for _ in range(40)
    ]
    (tmp_path / "blobs.csv").write_text("\n".join(["width,kind,height", *lines]))
    return "blobs.csv"


def test_help_imports_nothing_heavy():
    code = "import sys, boxgate.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "amaranth", "sklearn", "polars", "rich.console"} & set(loaded)


def test_the_module_is_the_build_command():
    text = subprocess.check_output([sys.executable, "-m", "hw.build", "--help"], text=True)
    assert "python -m hw.build" in text and "--estimate" in text


def test_every_public_name_loads():
    assert all(getattr(boxgate, name).__name__ == name for name in boxgate.__all__)


def test_train_prints_its_figures_and_predict_gives_the_labels_back(command, blobs):
    options = ["--label", "kind", "--model", "linear", "--gate", "aabb", "--jobs", 1]
    trained = command("train", blobs, "-o", "my model.npz", "--json", "--test", blobs, *options)
    assert trained.json["accuracy"]["fixed"] > 95
    assert trained.json["gate"]["comparators"] == 8
    assert (trained.json["macs_per_sample"], trained.json["centres"]) == (2, None)
    assert "Next: boxgate build 'my model.npz'" in trained.err

    predicted = command("predict", "my model.npz", blobs)
    assert predicted.rows[0] == ["label", "by"]
    assert [predicted.rows[n][0] for n in (1, 80)] == ["007", "NA"]
    assert f"{trained.json['accuracy']['fixed']:.2f}% right" in predicted.err


def test_awkward_labels_come_back_intact(command, tiny):
    assert {label for label, _ in command("predict", *tiny).rows[1:]} == set(LABELS)
    assert "'=1+1" in command("predict", *tiny, "--spreadsheet").out


def test_sim_prints_what_predict_does(command, tiny):
    simulated = command("sim", *tiny)
    assert simulated.out == command("predict", *tiny).out
    assert "The core took 1 cycle a sample" in simulated.err


@pytest.mark.slow
def test_sim_writes_a_waveform_and_still_answers_every_row(command, tiny):
    assert command("sim", *tiny, "--waves", "é 1.vcd").out == command("predict", *tiny).out
    assert "s_axis_tdata" in Path("é 1.vcd").read_text()


def test_an_estimate_writes_nothing(command, tiny, tmp_path):
    assert "bottleneck" in command("build", tiny[0], "--estimate").out
    figures = command("build", tiny[0], "--estimate", "--json", "--optimize", "area").json
    assert figures["resources"]["lut"] > figures["core_resources"]["lut"] > 0
    assert list(tmp_path.iterdir()) == []


def test_boards_and_doctor(command):
    assert all(name in command("boards").out for name in BOARDS)
    assert "BOXGATE_YOSYS" in command("doctor").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train missing.csv", "cannot read missing.csv"),
        ("train blobs.csv -o blobs.csv", "would overwrite the input"),
        ("train blobs.csv --max-loss -1", "a loss of -1.0 points"),
        ("train blobs.csv --model filter --taps 1,x", "cannot read the taps"),
        ("predict missing.npz blobs.csv", "cannot read missing.npz"),
        ("predict blobs.csv blobs.csv", "is not a boxgate model"),
        ("build missing.csv", "cannot read missing.csv"),
        ("build --board zybo", "no board named 'zybo'"),
        ("build --clock 150", "cannot make 150 MHz"),
        ("build --baud 50000000", "baud"),
        ("build --rate 0", "rate is 0"),
        ("build --name two", "your own design"),
        ("build --no-bitstream --name 2;x", "cannot be named"),
        ("build MODEL --no-bitstream --name wire", "reserved word"),
        ("build MODEL --gate none", "is a model already"),
        ("build MODEL --rate 1e12", "this model reaches"),
        ("build MODEL -o blobs.csv", "is a file"),
        ("sim MODEL blobs.csv --waves blobs.csv", "no use for"),
        ("stream . blobs.csv --port virtual", "report.json"),
        ("program .", "report.json"),
    ],
)
def test_a_mistake_gets_a_cause_and_a_cure_and_changes_nothing(
    command, tiny, blobs, tmp_path, arguments, cause
):
    before = (tmp_path / blobs).read_text()
    outcome = command(*(tiny[0] if a == "MODEL" else a for a in arguments.split()), fails=True)
    assert cause in outcome.err and "error: " in outcome.err and "\n hint: " in outcome.err
    assert [path.read_text() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("options", [{"model": "forest"}, {"kernel": "cubic"}, {"depth": 3}])
def test_python_refuses_an_unknown_option_with_the_choices(options):
    with pytest.raises(boxgate.UserError, match="choose"):
        boxgate.train([[0], [1]], [0, 1], **options)
