"""The core's bench, on a core small enough to write by hand, with one fault planted at a time."""

import numpy as np
import pytest

from sim.core import check_core
from sw.data.encoder import Encoder
from sw.model.decisions import Argmax
from sw.model.gate import OPEN, Gate
from sw.model.model import Model
from sw.model.ports import Ports
from sw.model.stages import Dense
from sw.model.vectors import check_vectors

MODEL = Model(
    encoder=Encoder.identity((2,), 0, 15),
    stages=(Dense(np.array([[3, -2]]), np.array([1])), Argmax()),
    labels=np.array(["no", "yes"]),
    gate=Gate(low=np.array([[9, -OPEN]]), high=np.array([[OPEN, 5]]), owners=np.array([1]), k=0.2),
)
PORTS = Ports.of(MODEL, 2, 1)

# A hit takes one cycle, and a miss four.
CORE = """
module boxgate_core(clk, rst, s_axis_tdata, s_axis_tuser, s_axis_tlast, s_axis_tvalid,
    s_axis_tready, m_axis_tdata, m_axis_tuser, m_axis_tlast, m_axis_tvalid, m_axis_tready,
    score_tdata, score_tvalid, framing_error);
  input clk, rst, s_axis_tuser, s_axis_tlast, s_axis_tvalid, m_axis_tready;
  input [7:0] s_axis_tdata;
  output s_axis_tready, m_axis_tlast, m_axis_tvalid, score_tvalid, framing_error;
  output m_axis_tuser;
  output [7:0] m_axis_tdata;
  output [6:0] score_tdata;
  reg full = 0, hit = 0, fresh = 0;
  reg [1:0] busy = 0;
  reg signed [6:0] sum = 0;
  wire [3:0] a = s_axis_tdata[3:0], b = s_axis_tdata[7:4];
  wire inside_box = a >= 9 && b <= 5 && !s_axis_tuser;
  assign m_axis_tvalid = full && busy == 0;
  assign s_axis_tready = !full || (busy == 0 && m_axis_tready);
  assign m_axis_tdata = hit || sum > 0;
  assign m_axis_tuser = hit, m_axis_tlast = 1, framing_error = 0;
  assign score_tdata = sum, score_tvalid = fresh && !hit;
  always @(posedge clk) begin
    fresh <= s_axis_tready && s_axis_tvalid;
    if (busy) busy <= busy - 1;
    if (s_axis_tready) begin
      full <= s_axis_tvalid;
      hit <= inside_box;
      busy <= inside_box ? 0 : 3;
      sum <= 3 * a - 2 * b + 1;
    end
  end
endmodule
"""


def test_a_right_core_passes_under_idling_and_stalls():
    run, faults = check_core(CORE, MODEL, PORTS, *check_vectors(MODEL), idle=0.3, stall=0.3)
    assert faults == []
    assert 0 < run.by_gate.sum() < len(run.values)


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.slow)])
def test_rate_and_latency_are_exact(simulator):
    hit, miss = [12, 1], [2, 7]
    codes = np.array([hit, hit, miss, hit] * 20)
    run, faults = check_core(CORE, MODEL, PORTS, codes, simulator=simulator)
    assert (faults, run.cycles_per_sample, run.latency_cycles) == ([], (3 * 1 + 4) / 4, 4)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("a >= 9", "a > 9", "the gate's flag is 0, and the reference has 1"),
        ("b <= 5", "b <= 6", "the gate's flag is 1"),
        (" && !s_axis_tuser", "", "the gate's flag is 1"),
        ("2 * b + 1", "2 * b + (a != 15)", "score is"),
        ("sum > 0", "sum < 0", "answer is"),
        ("full && busy == 0", "full && busy == 0 && m_axis_tready", "hung"),
        ("(busy == 0 && m_axis_tready)", "busy == 0", "before"),
        ("score_tdata = sum", "score_tdata = {sum[6:1], 1'bx}", "score_tdata holds X"),
        ("full = 0", "full", "is X in cycle 0"),
        ("framing_error = 0", "framing_error = full", "framing_error rose"),
        ("m_axis_tlast = 1", "m_axis_tlast = hit", "tlast 0"),
    ],
)
def test_a_planted_fault_is_named(right, wrong, message):
    assert right in CORE
    broken = CORE.replace(right, wrong)
    _, faults = check_core(broken, MODEL, PORTS, *check_vectors(MODEL), stall=0.3, patience=50)
    assert message in "\n".join(faults)
