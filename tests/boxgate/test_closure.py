"""The search for a clock and for a plan that fits, against a flow that reports a scripted Fmax."""

from types import SimpleNamespace

import numpy as np
import pytest

import boxgate
from boards import flow
from boards.table import Resources
from boxgate.builder import checks
from tests.boxgate.models import tiny_model
from tests.hw.models import linear, model_of, table

pytestmark = pytest.mark.slow


check_rtl, _checked = checks.check_rtl, {}


def check_rtl_once(design, rows):
    if design.core not in _checked:
        _checked[design.core] = check_rtl(design, rows)
    return _checked[design.core]


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    """Builds with `fmax(clock, seed)` for the Xilinx tools, and lists what was routed."""
    routed, netlist_checks = [], []

    def synthesise(sources, board, folder):
        return SimpleNamespace(top_verilog=sources[0], core_verilog=sources[1])

    def build(fmax, model=None, faults=None, **options):
        def implement(netlist, board, clock, folder, seed):
            routed.append((round(clock), seed))
            reached = fmax(round(clock), seed)
            folder.mkdir(exist_ok=True)
            files = folder / f"{seed}.fasm", folder / f"{seed}.bit"
            for file in files:
                file.write_text(f"{round(clock)} {seed}")
            late = {"timing": ["too slow"] if clock > 0.9 * reached else []}
            return flow.Routed(
                reached, None, Resources(), Resources(), *files, late | (faults or {})
            )

        monkeypatch.setattr(flow, "implement", implement)
        return boxgate.build(model or tiny_model(), tmp_path, **options)

    monkeypatch.setattr(flow, "synthesise", synthesise)
    monkeypatch.setattr(checks, "check_rtl", check_rtl_once)
    monkeypatch.setattr(checks, "check_link_netlist", lambda *_: None)
    monkeypatch.setattr(checks, "check_core_netlist", lambda *_: netlist_checks.append(1))
    return SimpleNamespace(build=build, routed=routed, netlist_checks=netlist_checks)


def test_a_near_miss_tries_other_seeds(scripted):
    built = scripted.build(lambda clock, seed: 230 if seed == 2 else 220)
    assert sorted(scripted.routed) == [(200, 1), (200, 2), (200, 3)]
    assert (built.bitstream.read_text(), built.report["fmax_mhz"]) == ("200 2", 230)


def test_a_wide_miss_jumps_to_the_clock_that_fmax_allows(scripted):
    built = scripted.build(lambda clock, seed: 150)
    assert scripted.routed == [(200, 1), (133, 1)]
    assert len(scripted.netlist_checks) == 1
    assert built.report["clock_mhz"] == pytest.approx(800 / 6)
    assert ".CLKOUT0_DIVIDE(32'd6)" in (built.folder / "top.v").read_text()


@pytest.mark.parametrize("check", ["cells", "configuration", "timing", "readback"])
def test_a_fault_in_any_check_leaves_no_bitstream(scripted, tmp_path, check):
    with pytest.raises(boxgate.UserError, match=f"sign-off failed at `{check}`"):
        scripted.build(lambda clock, seed: 300, faults={check: ["planted"]})
    assert not list(tmp_path.rglob("*.bit"))


def test_below_the_slowest_clock_the_build_is_refused(scripted):
    with pytest.raises(boxgate.UserError, match="sign-off failed at `timing`"):
        scripted.build(lambda clock, seed: 90)


@pytest.fixture
def foldable():
    x = table(16)
    return model_of(x, linear(np.random.default_rng(0), x, 4))


def test_without_room_the_plan_shrinks(scripted, foldable):
    def fmax(clock, seed):
        if len(scripted.routed) == 1:
            raise flow.NoRoom("no legal placement")
        return 250

    planned = scripted.build(fmax, foldable).report["plan"]["core_resources"]
    assert planned["lut"] < boxgate.core(foldable).plan.resources.lut


def test_a_rate_is_met_at_the_clock_that_passed(scripted, foldable):
    report = scripted.build(lambda clock, seed: 120, foldable, rate=10e6).report
    assert (report["clock_mhz"], report["samples_per_second"] >= 10e6) == (100, True)
    assert boxgate.core(foldable, rate=10e6).plan.cycles_per_sample > 100 / 10
