"""A stand-in for the core that knows a few samples by heart, so that the link can be checked alone.

The link takes some hundred thousand cycles for a sample, which a real core would spend idle.
"""

from sim.core import axis_words
from sw.data.encoder import Encoded
from sw.model.model import Answers
from sw.model.ports import Ports, tdata_bits

# It takes a beat in two cycles of three. Any beat but the one due raises `framing_error`, and then
# no more results come.
_CORE = """
module boxgate_core(input clk, rst, s_axis_tuser, s_axis_tlast, s_axis_tvalid, m_axis_tready,
    input [{inputs}-1:0] s_axis_tdata, output [{outputs}-1:0] m_axis_tdata,
    output s_axis_tready, m_axis_tuser, m_axis_tlast, m_axis_tvalid, output reg framing_error = 0);
  reg [{inputs}+1:0] beats [0:{beats}];
  reg [{outputs}+1:0] results [0:{results}];
  reg [2:0] turn = 3'b011;
  integer taken = 0, given = 0;
  initial begin
{contents}
  end
  assign s_axis_tready = turn[0];
  assign {{m_axis_tuser, m_axis_tlast, m_axis_tdata}} = results[given];
  assign m_axis_tvalid = !framing_error && given < taken / {sample_beats} * {result_beats};
  always @(posedge clk) begin
    turn <= {{turn[0], turn[2:1]}};
    if (s_axis_tvalid && s_axis_tready) begin
      taken <= taken + 1;
      if ({{s_axis_tuser && s_axis_tlast, s_axis_tlast, s_axis_tdata & {used}}} !== beats[taken])
        framing_error <= 1;
    end
    if (m_axis_tvalid && m_axis_tready) given <= given + 1;
    if (rst) {{taken, given, framing_error}} <= 0;
  end
endmodule
"""


def scripted_core(ports: Ports, samples: Encoded, answers: Answers) -> str:
    """Verilog that expects just these `samples` on the core's ports, and gives their `answers`."""
    inputs, outputs = tdata_bits(ports.samples), tdata_bits(ports.results)
    beats = axis_words(ports.samples, *samples)
    results = axis_words(ports.results, answers.values, answers.by_gate)
    contents = [
        f"    {name}[{n}] = {bits + 2}'h{word:x};"
        for name, bits, words in (("beats", inputs, beats), ("results", outputs, results))
        for n, word in enumerate(words)
    ]
    return _CORE.format(
        inputs=inputs,
        outputs=outputs,
        beats=len(beats),
        results=len(results),
        contents="\n".join(contents),
        sample_beats=ports.samples.beats,
        result_beats=ports.results.beats,
        used=f"{inputs}'h{(1 << ports.samples.width) - 1:x}",
    )
