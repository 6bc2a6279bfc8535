"""Whole builds of a tiny model: one real bitstream, and the faults that must stop one."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import boxgate
import hw.core
from boards import flow
from boards.table import BOARDS
from boxgate.builder import checks
from boxgate.builder.design import plan_for
from boxgate.builder.folder import FILES
from boxgate.settings import BuildOptions
from tests.boxgate.models import LABELS, tiny_model


@pytest.fixture(scope="module")
def checked_core(tiny, tmp_path_factory):
    return boxgate.build(tiny[0], tmp_path_factory.mktemp("core"), bitstream=False)


@pytest.mark.slow
def test_a_real_bitstream_in_a_folder_with_spaces_and_accents(command, tiny):
    model, rows = tiny
    folder = Path("mon modèle", "v 1")
    arguments = ["build", model, "--data", rows, "-o", folder, "--json"]
    report = command(*arguments).json
    assert report == json.loads((folder / "report.json").read_text())
    assert report["signoff"] == dict.fromkeys(checks.SIGNOFF, True)
    assert {path.name for path in folder.glob("[!.]*")} == {*FILES, "logs"}
    assert bytes.fromhex("aa995566") in (folder / "design.bit").read_bytes()[:400]
    assert 160 <= report["clock_mhz"] <= 0.9 * report["fmax_mhz"]
    assert report["samples_per_second"] == report["clock_mhz"] * 1e6 / report["cycles_per_sample"]
    assert 0 < report["core_resources"]["lut"] < report["resources"]["lut"]
    assert report["resources"]["bram18"] == report["plan"]["resources"]["bram18"]
    assert "The critical path" in (folder / "report.html").read_text()
    assert "is up to date" in command(*arguments).err

    predicted = command("predict", model, rows).out
    assert command("sim", folder, rows).out == predicted
    streamed = command("stream", folder, rows, "--port", "virtual", "--replay")
    assert streamed.out == predicted
    assert f"That is {report['cycles_per_sample']:.3f} cycles a sample" in streamed.err


def test_without_a_bitstream_only_the_verilog_is_signed_off(checked_core):
    assert checked_core.bitstream is None and checked_core.report["resources"] is None
    assert [name for name, passed in checked_core.report["signoff"].items() if passed] == ["rtl"]


@pytest.mark.slow
def test_only_an_unchanged_build_comes_from_the_cache(tiny, tmp_path):
    assert not boxgate.build(tiny[0], tmp_path, bitstream=False).cached
    assert boxgate.build(tiny_model(), tmp_path, bitstream=False).cached
    assert not boxgate.build(tiny[0], tmp_path, bitstream=False, baud=115_200).cached


def test_labels_stay_text(checked_core):
    page, sheet = (checked_core.folder / name for name in ("report.html", "core.md"))
    assert "<b>x" not in page.read_text() and "&lt;b&gt;x&lt;/b&gt;" in page.read_text()
    assert r"\<b\>x\</b\>" in sheet.read_text()
    assert json.loads((checked_core.folder / "core.json").read_text())["labels"] == LABELS
    for verilog in checked_core.folder.glob("*.v"):
        assert not any(label in verilog.read_text() for label in LABELS)


def test_the_report_needs_no_network(checked_core):
    page = (checked_core.folder / "report.html").read_text()
    assert "<svg" in page and "87.50%" in page
    assert not any(
        reach in page for reach in ('src="', 'href="http', "<script", "<link", "@import")
    )


def miswired(verilog):
    """The core, with its gate flag stuck at 0 on the way out."""
    header = verilog.index("module boxgate_core")
    body = verilog.index(";", header)
    end = verilog.index("endmodule", body)
    inside = verilog[body:end].replace("m_axis_tuser", "flag").replace("output flag;", "", 1)
    outside = "output m_axis_tuser;\nassign m_axis_tuser = 0;\n"
    return verilog[:body] + inside + outside + verilog[end:]


def test_sim_fails_on_a_core_that_differs(command, tiny, checked_core):
    core = shutil.copytree(checked_core, Path("copy")) / "core.v"
    core.write_text(miswired(core.read_text()))
    assert "the gate's flag is 0" in command("sim", "copy", tiny[1], fails=True).err


def test_one_wrong_weight_in_the_verilog_is_refused(command, tiny, monkeypatch):
    wrong = tiny_model()
    wrong.stages[0].weights[0, 1] = -1
    verilog = hw.core.verilog(plan_for(wrong, BuildOptions()))
    monkeypatch.setattr(hw.core, "verilog", lambda plan, name: verilog)
    assert "sign-off failed at `rtl`" in command("build", tiny[0], "--no-bitstream", fails=True).err
    assert not list(Path("build").glob("[!.]*"))


@pytest.mark.slow
@pytest.mark.parametrize("part", ["core_verilog", "top_verilog"])
def test_a_wrong_netlist_is_refused(command, tiny, monkeypatch, netlist, part):
    """In one netlist, every LUT of three inputs is inverted."""
    text, count = re.subn(r"(LUT3 #\(\s*\.INIT\()", r"\1~", getattr(netlist, part).read_text())
    assert count
    Path("wrong.v").write_text(text)
    monkeypatch.setattr(flow, "synthesise", lambda *_: replace(netlist, **{part: Path("wrong.v")}))
    monkeypatch.setattr(flow, "implement", lambda *_: SimpleNamespace(checks={"timing": []}))
    assert "sign-off failed at `netlist`" in command("build", tiny[0], fails=True).err
    assert not list(Path("build").rglob("*.bit"))


@pytest.fixture(scope="module")
def netlist(checked_core, tmp_path_factory):
    sources = [checked_core.folder / name for name in ("top.v", "core.v")]
    return flow.synthesise(sources, BOARDS["arty-a7-35"], tmp_path_factory.mktemp("netlist"))
