"""Small models with a plain core of their own, so that the link's tests are quick and stand alone.

A classifier's class is the sign of a weighted sum, and its gate is one bound on the first value.
A filter negates each value.
"""

import json
from dataclasses import dataclass

import numpy as np

from boards.table import board
from hw import top
from sw.data.encoder import Encoded, Encoder
from sw.host.layout import Layout
from sw.model.decisions import Argmax
from sw.model.file import digest
from sw.model.gate import OPEN, Gate
from sw.model.model import Model
from sw.model.ports import Ports, tdata_bits
from sw.model.stages import Dense, Flatten

BUILD_ID = bytes.fromhex("00c0ffee12345678")
BAUD = 4_000_000
MISS_CYCLES = 7
"""A miss holds the input for this many cycles more than a hit."""

_PORTS = """module boxgate_core(input clk, rst, s_axis_tuser, s_axis_tlast, s_axis_tvalid,
  input [{i}:0] s_axis_tdata, output reg s_axis_tready = 0, input m_axis_tready,
  output [{o}:0] m_axis_tdata, output m_axis_tuser, m_axis_tlast, m_axis_tvalid,
  output reg framing_error = 0);
  reg [{o} + 2:0] queue [0:7];
  reg [3:0] head = 0, tail = 0, pause = 0;
  reg [15:0] beat = 0;
  wire [3:0] level = tail - head;
  wire take = s_axis_tvalid && s_axis_tready;
  assign {{m_axis_tuser, m_axis_tlast, m_axis_tdata}} = queue[head[2:0]];
  assign m_axis_tvalid = level != 0;
  {body}
  always @(posedge clk) begin
    if (pause) pause <= pause - 1;
    s_axis_tready <= level < 5 && pause <= 1 && !(take && slow);
    if (m_axis_tvalid && m_axis_tready) head <= head + 1;
    if (take) begin
      beat <= s_axis_tlast ? 0 : beat + 1;
      if (s_axis_tlast != (beat == {beats} - 1)) framing_error <= 1;
      if (slow) pause <= {pause};
      if (gives) begin queue[tail[2:0]] <= result; tail <= tail + 1; end
    end
    if (rst) {{head, tail, pause, beat, s_axis_tready, framing_error}} <= 0;
  end
endmodule
"""
_CLASSIFIER = """reg signed [31:0] sum = 0; reg boxed = 0;
  wire signed [31:0] total = (beat ? sum : {bias}) + (beat[0] ? -1 : 1) * ({terms});
  wire in_box = beat ? boxed : {first} <= {bound};
  wire hit = in_box && !s_axis_tuser, gives = s_axis_tlast, slow = s_axis_tlast && !hit;
  wire [9:0] result = {{hit, 8'h80, hit || total > 0}};
  always @(posedge clk) if (take) begin sum <= total; boxed <= in_box; end"""
_FILTER = """wire gives = 1, slow = 0;
  wire [{o}:0] values = {{{lanes}}};
  wire [{o} + 2:0] result = {{1'b0, s_axis_tlast, values}};
  {negated}"""


@dataclass(frozen=True, eq=False)
class Design:
    model: Model
    ports: Ports
    core: str

    @property
    def layout(self):
        return Layout(self.ports)

    def samples(self, rows, seed=0):
        rng, x = np.random.default_rng(seed), self.model.input
        codes = rng.integers(x.low, x.high + 1, (rows, *x.shape))
        return Encoded(codes, rng.random(rows) < 0.1)

    def top(self, clock_mhz=200.0, baud=BAUD, **options):
        return top.verilog(self.ports, board("arty-a7-35"), clock_mhz, baud, BUILD_ID, **options)

    def write(self, folder):
        """What the driver and the virtual board need of a build folder."""
        (folder / "core.v").write_text(self.core)
        (folder / "top.v").write_text(self.top())
        self.model.save(folder / "model.npz")
        lanes = {"sample_lanes": self.ports.samples.lanes, "score_lanes": self.ports.scores.lanes}
        report = {"build_id": BUILD_ID.hex(), "baud": BAUD, "ports": lanes}
        report["model_digest"] = digest(self.model).hex()
        (folder / "report.json").write_text(json.dumps(report))
        return folder


def _lane(flow, lane):
    bits = flow.tensor.bits
    value = f"s_axis_tdata[{lane * bits} +: {bits}]"
    return f"$signed({value})" if flow.tensor.signed else f"$signed({{1'b0, {value}}})"


def _design(model, ports, body):
    sizes = {"i": tdata_bits(ports.samples) - 1, "o": tdata_bits(ports.results) - 1}
    core = _PORTS.format(body=body, beats=ports.samples.beats, pause=MISS_CYCLES, **sizes)
    return Design(model, ports, core)


def classifier(shape, low, high, lanes):
    encoder = Encoder.identity(shape, low, high)
    size = int(np.prod(shape))
    lane_weights = np.arange(lanes) % 5 * (-1) ** np.arange(lanes) + 1
    weights = np.outer((-1) ** np.arange(size // lanes), lane_weights).reshape(1, size)
    middle = np.resize((encoder.low + encoder.high) // 2, size)
    bias, bound = -int(weights[0] @ middle), int(middle[0])
    above = np.full((1, size), OPEN)
    above[0, 0] = bound
    gate = Gate(low=np.full((1, size), -OPEN), high=above, owners=np.array([1]), k=0.5)
    stages = (Flatten(), Dense(weights, np.array([bias])), Argmax())
    model = Model(encoder=encoder, stages=stages, labels=np.array(["no", "yes"]), gate=gate)
    ports = Ports.of(model, lanes, 1)
    terms = " + ".join(f"({w}) * {_lane(ports.samples, n)}" for n, w in enumerate(lane_weights))
    body = _CLASSIFIER.format(bias=bias, terms=terms, first=_lane(ports.samples, 0), bound=bound)
    return _design(model, ports, body)


def negator(length, high, lanes):
    stage = Dense(np.array([[-1]]), np.array([0]))
    encoder = Encoder.identity((1, length, 1), -high, high)
    model = Model(encoder=encoder, stages=(stage,), labels=None)
    ports = Ports.of(model, lanes, lanes)
    top_bit = ports.results.tensor.bits - 1
    body = _FILTER.format(
        o=tdata_bits(ports.results) - 1,
        lanes=", ".join(f"y{n}" for n in reversed(range(lanes))),
        negated="\n".join(
            f"wire [{top_bit}:0] y{n} = -{_lane(ports.samples, n)};" for n in range(lanes)
        ),
    )
    return _design(model, ports, body)


DESIGNS = {
    "small": lambda: classifier((3,), [-8, 0, -100], [7, 1, 100], 3),
    "wide": lambda: classifier((251,), 0, 255, 251),
    "image": lambda: classifier((28, 28, 1), 0, 255, 2),
    "filter": lambda: negator(30, 1000, 3),
}
