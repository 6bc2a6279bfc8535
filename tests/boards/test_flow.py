"""One small design goes through the real tools. Each check then has to refuse a planted fault."""

import re
from dataclasses import replace

import pytest

from boards import assembler, configuration, fasm, flow, layout
from boards.device import device
from boards.floorplan import dsp_columns
from boards.layout import Layout
from boards.subset import check_subset
from boards.table import BOARDS, DEFAULT_BOARD, Resources
from sw.errors import UserError
from tests.boards import designs

pytestmark = pytest.mark.slow

ARTY, MHZ = BOARDS[DEFAULT_BOARD], 200.0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("flow") / "a design, déjà vu"


@pytest.fixture(scope="module")
def netlist(folder):
    folder.mkdir()
    return flow.synthesise(designs.write(folder, ARTY, MHZ, chains=(3, 11)), ARTY, folder)


@pytest.fixture(scope="module")
def routed(netlist, folder):
    return flow.implement(netlist, ARTY, MHZ, folder)


@pytest.fixture(scope="module")
def placed(routed):
    return Layout.read(routed.fasm.parent, ARTY)


@pytest.fixture
def refusal(netlist, placed, tmp_path):
    """Sign off with something changed, see it refused, and return the named check's faults."""

    def sign_off(check, *, netlist=netlist, board=ARTY, mhz=MHZ, **changes):
        result = flow.sign_off(netlist, replace(placed, **changes), board, mhz, tmp_path)
        assert not list(tmp_path.glob("*.bit"))
        return "\n".join(result.checks[check])

    return sign_off


def edited(text, pattern, replacement):
    text, count = re.subn(pattern, replacement, text, count=1, flags=re.MULTILINE)
    assert count, f"nothing matches {pattern}"
    return text


def altered(netlist, kind, **changes):
    """The netlist with its first cell of that kind changed. Dictionaries are merged in."""
    cell = netlist.of_type(kind)[0]
    merged = {k: getattr(cell, k) | v if isinstance(v, dict) else v for k, v in changes.items()}
    return replace(netlist, cells=netlist.cells | {cell.name: replace(cell, **merged)})


def flipped(found):
    return found[1] + "10"[int(found[2])]


def test_the_design_is_signed_off(routed):
    assert routed.checks == {"cells": [], "configuration": [], "timing": [], "readback": []}
    assert routed.bitstream.stat().st_size > 2_000_000
    assert replace(routed.core_resources, lut=0, ff=0) == Resources(dsp=14, bram18=4)
    assert 0 < (routed.resources - routed.core_resources).lut < 10
    assert routed.resources.lut == len(re.findall(r"LUT\.INIT", routed.fasm.read_text()))


@pytest.mark.parametrize("name", [name for name in BOARDS if name != DEFAULT_BOARD])
def test_every_other_board_is_signed_off(netlist, tmp_path, name):
    result = flow.implement(netlist, BOARDS[name], MHZ, tmp_path)
    assert not any(result.checks.values())
    assert result.bitstream.is_file()


def test_kept_registers_are_not_merged(netlist):
    assert sum("keep" in cell.attributes for cell in netlist.of_type("FDRE")) == 2


def test_the_cores_netlist_keeps_a_port_that_the_top_leaves_open(netlist):
    assert "output [7:0] score" in netlist.core_verilog.read_text()
    assert netlist.core_verilog.read_text().count("CARRY4") > len(netlist.of_type("CARRY4"))


def test_a_new_top_reuses_the_core(netlist, folder, tmp_path):
    for name in ("core_netlist.il", "core_netlist.key"):
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    slower = flow.synthesise(designs.write(tmp_path, ARTY, 160, chains=(3, 11)), ARTY, tmp_path)
    assert not (tmp_path / "yosys-core.log").exists()
    assert slower.of_type("PLLE2_ADV")[0].number("CLKOUT0_DIVIDE") == 5
    assert len(slower.cells) == len(netlist.cells)


def test_dsps_stand_in_order_and_no_lut_is_a_mere_wire(placed, routed):
    column = dsp_columns(device(ARTY))[0]
    heights = [column.index(placed.cells[f"core.dsp_{n}"].bel) for n in range(14)]
    assert heights == list(range(heights[0], heights[0] + 14))
    sites = {cell.bel[:-4] for cell in placed.cells.values() if cell.type == "SLICE_LUTX"}
    assert routed.resources.lut == len(sites)


def test_our_timing_agrees_with_nextpnr_on_a_path_that_both_time(routed):
    log = (routed.fasm.parent / "nextpnr.log").read_text()
    theirs = float(re.findall(r"Max frequency for clock .*: ([\d.]+) MHz", log)[-1])
    assert 0.95 * theirs < routed.fmax_mhz < theirs + 0.01
    assert sum(step.delay_ns for step in routed.critical_path.steps) == pytest.approx(
        1000 / routed.fmax_mhz
    )


def test_the_dsps_fixed_pins_are_tied_as_vivado_ties_them(routed, placed):
    dsp = placed.cells["core.dsp_1"]  # its ALUMODE is 0011
    tile, half = device(ARTY).grid[dsp.tile], f"DSP_{dsp.site[-1]}"
    features = fasm.parse(routed.fasm.read_text())[tile]
    pins = [
        "INMODE0",
        "INMODE1",
        "INMODE2",
        "INMODE3",
        "INMODE4",
        "ALUMODE2",
        "ALUMODE3",
        "OPMODE6",
    ]
    assert all(features[f"{half}_{pin}.DSP_GND_R"] for pin in pins)
    inverters = [features[f"DSP48.{half}.ZIS_{bus}_INVERTED"] for bus in ("INMODE", "ALUMODE")]
    assert inverters == [0b11111, 0b1111]
    assert features[f"DSP48.{half}.ZAREG_2_ACASCREG_1"]


def test_a_wrong_lut_is_repaired(netlist, placed, routed, tmp_path):
    assert "LUT" not in routed.fasm.read_text().partition("# repaired")[2]
    wrong = replace(placed, fasm=edited(placed.fasm, r"(LUT\.INIT.*'b)([01])", flipped))
    result = flow.sign_off(netlist, wrong, ARTY, MHZ, tmp_path)
    assert fasm.parse(result.fasm.read_text()) == fasm.parse(routed.fasm.read_text())


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("FDRE", {"type": "FDCE"}, "1 FDCE"),
        ("LUT2", {"type": "SRL16E"}, "1 SRL16E"),
        ("RAMB18E1", {"type": "RAMB36E1"}, "1 RAMB36E1"),
        ("FDSE", {"parameters": {"INIT": "x"}}, "no initial value"),
        ("FDRE", {"parameters": {"IS_C_INVERTED": "1"}}, "IS_C_INVERTED is set"),
        ("FDRE", {"connections": {"C": [999_999]}}, "not the design's one clock"),
        ("RAMB18E1", {"parameters": {"DOA_REG": "1"}}, "DOA_REG is not 0"),
        ("RAMB18E1", {"parameters": {"SRVAL_A": "101"}}, "SRVAL_A is not 0"),
        ("DSP48E1", {"parameters": {"MREG": "0"}}, "not fully registered"),
        ("DSP48E1", {"connections": {"INMODE": [7]}}, "INMODE[0] can only be a constant"),
        ("PLLE2_ADV", {"parameters": {"CLKFBOUT_MULT": "1010"}}, "multiply its input by 8"),
        ("PLLE2_ADV", {"parameters": {"CLKOUT0_PHASE": "1.0"}}, "CLKOUT0_PHASE"),
    ],
)
def test_cells_finds(netlist, kind, changes, message):
    (fault,) = check_subset(altered(netlist, kind, **changes))
    assert message in fault


def test_cells_refuses(netlist, refusal):
    assert "FDCE" in refusal("cells", netlist=altered(netlist, "FDRE", type="FDCE"))
    small = replace(ARTY, capacity=replace(ARTY.capacity, lut=10))
    assert "LUTs, and the Arty A7-35 has 10" in refusal("cells", board=small)


def test_a_design_too_large_is_refused_before_routing(netlist, tmp_path):
    small = replace(ARTY, capacity=replace(ARTY.capacity, dsp=13))
    with pytest.raises(flow.NoRoom, match="needs 14 DSPs, and the Arty A7-35 has 13"):
        flow.implement(netlist, small, MHZ, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_router_that_never_ends_is_stopped(netlist, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "CPU_MINUTES", 0.001)
    with pytest.raises(flow.NoRoom, match="found no layout"):
        flow.implement(netlist, ARTY, MHZ, tmp_path)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"(LUT\.INIT.*'b)([01])", flipped, "LUT.INIT is"),
        (r"\Z", "CLBLL_L_X2Y0.SLICEL_X0.ALUT.INIT[63:0] = 64'h6", "not in the netlist"),
        (r"(\.INIT_2A.*'b)([01])", flipped, "INIT_2A is"),
        (r"(\.INITP_03.*'b)([01])", flipped, "INITP_03 is"),
        (r"READ_WIDTH_B_9$", "READ_WIDTH_B_4", "READ_WIDTH_B_4 is 0x1"),
        (r"^.*SDP_WRITE_WIDTH_36$", "", "SDP_WRITE_WIDTH_36 is 0x0"),
        (r"^.*WRITE_WIDTH_A_18$", "", "WRITE_WIDTH_A_18 is 0x0"),
        (r"^.*WRITE_MODE_B_READ_FIRST$", "", "READ_FIRST is 0x0"),
        (r"^.*INMODE1\.DSP_GND_R$", "", "INMODE1.DSP_GND_R is 0x0"),
        (r"ZADREG", "ZMREG", "ZMREG is 0x1"),
        (r"(ZIS_OPMODE_INVERTED.*'b....)([01])", flipped, "ZIS_OPMODE_INVERTED is"),
        (r"^.*FF\.ZINI$", "", "ZINI is 0x0"),
        (r"(CLKOUT0_CLKOUT1_HIGH_TIME.*)([01])$", flipped, "HIGH_TIME is 0x3"),
        (r"LVCMOS25_LVCMOS33_LVTTL\.IN$", "LVCMOS12_LVCMOS15_LVCMOS18.IN", "not an LVCMOS33 input"),
        (r"^\w+(\.IOB_Y.\.\w+\.DRIVE)", r"LIOB33_X0Y7\1", "none of the design's"),
    ],
)
def test_configuration_refuses(routed, refusal, monkeypatch, pattern, replacement, message):
    wrong = edited(routed.fasm.read_text(), pattern, replacement)
    monkeypatch.setattr(configuration, "repair", lambda *_: wrong)
    assert message in refusal("configuration")


def test_configuration_refuses_nextpnrs_own_fasm(refusal, monkeypatch):
    monkeypatch.setattr(configuration, "repair", lambda text, _: text)
    faults = refusal("configuration")
    assert "OPMODE6.DSP_GND_R is 0x0" in faults
    assert "ZBREG_2_BCASCREG_1 is 0x0" in faults


def test_configuration_refuses_another_clock_or_swapped_pins(placed, refusal):
    assert "the PLL makes 200.0 MHz and not 160.0" in refusal("configuration", mhz=160)
    cells = placed.cells | {"led[0]": placed.cells["led[1]"], "led[1]": placed.cells["led[0]"]}
    assert "led[0] is not on pin H5" in refusal("configuration", cells=cells)


@pytest.mark.parametrize(
    ("sink", "picoseconds", "message"),
    [
        (r"\S+ core.dsp_2/A3", 3900, "to core.dsp_2.A3 allows 216"),  # 0.35 + 3.9 + 0.362 ns
        (r"\S+ core.dsp_5/PCIN7", 2700, "from core.dsp_4.PCOUT7 to core.dsp_5.PCIN7 allows 218"),
        (r"core.dsp_2/P9 \S+", 4100, "from core.dsp_2.P9"),
        (r"core.total\S+ \S+/DI0|core.product\S+ \S+/DI0", 4000, "to core.total"),
        (r"\S+/DOBDO3 \S+", 2000, "DOBDO3"),
    ],
)
def test_timing_refuses_a_slow_net(placed, refusal, sink, picoseconds, message):
    slow = rf"\1 (0:0:{picoseconds})"
    sdf = edited(placed.sdf, rf"(INTERCONNECT (?:{sink})) \(.*?\)", slow)
    assert message in refusal("timing", sdf=sdf)


def test_timing_refuses_a_net_too_quick_for_a_hold_time(placed, refusal):
    sdf = edited(placed.sdf, r"(INTERCONNECT core\S+ \S+/DIADI3) \(.*?\)", r"\1 (0:0:300)")
    assert "DIADI3 misses its hold time by 0.07 ns" in refusal("timing", sdf=sdf)


def test_timing_refuses_what_it_cannot_time(netlist, refusal):
    unregistered = altered(
        netlist, "DSP48E1", parameters=dict.fromkeys(["AREG", "MREG", "PREG"], "0")
    )
    assert "cannot be timed" in refusal("timing", netlist=unregistered)


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda ones: ones[1:], "lacks 1 of"), (lambda ones: ones + (ones == ones[0]), "adds 1 of")],
)
def test_readback_refuses_a_wrong_bit(refusal, monkeypatch, change, message):
    def write(ones, part, path):
        assembler.write_bitstream(change(ones), part, path)

    monkeypatch.setattr(flow, "write_bitstream", write)
    assert message in refusal("readback")


def test_readback_refuses_an_unknown_feature(placed, refusal):
    assert "unknown feature" in refusal("readback", fasm=placed.fasm + "INT_L_X2Y0.NO.PIP\n")


PEER = """
module squares (input clock, input signed [7:0] a, b, output reg [15:0] y, output spare);
  (* keep *) wire \\d[1] = ~a[0];  // as Amaranth names the elements of an array
  reg signed [8:0] d;
  always @(posedge clock) begin d <= a - b; y <= d * d; end
  assign spare = ^a;
endmodule
"""


def test_measuring_plain_verilog_infers_no_dsp(tmp_path):
    (tmp_path / "peer core.v").write_text(PEER)
    used, fmax, path = flow.measure([tmp_path / "peer core.v"], "squares", ARTY, tmp_path / "work")
    assert (used.dsp, used.bram18) == (0, 0)
    assert 20 < used.ff <= 25
    assert 40 < used.lut < 200
    assert 100 < fmax < 300
    assert "core.d[" in path.start


def test_measuring_needs_real_files_and_a_plain_name(tmp_path):
    (tmp_path / "peer.v").write_text(PEER)
    with pytest.raises(UserError, match="there is no file"):
        flow.measure([tmp_path / "other.v"], "squares", ARTY, tmp_path)
    with pytest.raises(UserError, match="not a plain module name"):
        flow.measure([tmp_path / "peer.v"], "two words", ARTY, tmp_path)
    with pytest.raises(UserError, match="`cubes' not found"):
        flow.measure([tmp_path / "peer.v"], "cubes", ARTY, tmp_path)
