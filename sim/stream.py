"""Running the stream bench: a design's ports are wired to the few signals that the bench knows."""

import re
from pathlib import Path

from sim.benches.traffic import Trace, Traffic
from sim.harness import Simulator, run_bench

PATIENCE = 5000

# Outputs are caught at the clock's rising edge, so the bench only has to wake at the falling one.
_WRAPPER = """
module boxgate_bench (input clk, input rst, input [1:0] control, input [{word}-1:0] word,
              output reg [3:0] flags, output reg [{result}-1:0] result,
              output reg [{score}-1:0] score);
  wire in_valid = control[1], out_ready = control[0];
  wire in_ready, out_valid, score_valid, error;
  wire [{result}-1:0] out_word;
  wire [{score}-1:0] score_word;
  {ties}
  {top} dut ({connections});
  always @(posedge clk) begin
    flags <= {{in_ready, out_valid, score_valid, error}};
    result <= out_word;
    score <= score_word;
  end
endmodule
"""
_TIES = {"in_ready": 1, "score_valid": 0, "error": 0}


def port_widths(verilog: str, top: str) -> dict[str, int]:
    """The ports of a module as Yosys declares them, one a line."""
    module = re.search(rf"^\s*module\s+{re.escape(top)}\b.*?^\s*endmodule", verilog, re.M | re.S)
    if module is None:
        raise ValueError(f"the Verilog has no module {top}")
    ports = re.findall(
        r"^\s*(?:in|out)put\s+(?:signed\s+)?(?:\[(\d+):0\]\s*)?(\w+)", module[0], re.M
    )
    return {name: int(highest or 0) + 1 for highest, name in ports}


def run_stream(
    verilog: str,
    top: str,
    wiring: dict[str, str],
    widths: tuple[int, int, int],
    traffic: Traffic,
    *,
    simulator: Simulator,
    cycles: float,
    waves: Path | None,
) -> Trace:
    """`wiring` maps ports to the wrapper's wires; `widths` are of a word, a result and a score."""
    wrapper = _WRAPPER.format(
        **dict(zip(("word", "result", "score"), widths, strict=True)),
        top=top,
        connections=", ".join(f".{port}({wire})" for port, wire in wiring.items()),
        ties=" ".join(f"assign {w} = {v};" for w, v in _TIES.items() if w not in wiring.values()),
    )
    return run_bench(
        [verilog, wrapper],
        "boxgate_bench",
        "sim.benches.stream",
        traffic,
        simulator=simulator,
        cycles=cycles / ((1 - traffic.idle) * (1 - traffic.stall)),
        seed=traffic.seed,
        waves=waves,
    )
