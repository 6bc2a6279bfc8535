"""Our block RAM model: memories that Yosys maps onto it behave as their own Verilog does."""

import random

import pytest

from boards import tools
from sim.block import run_block

MEMORY = """
module memory(clk, i__payload, i__valid, o__payload, o__valid);
  input clk;
  input [{word}-1:0] i__payload;
  input i__valid;
  output reg [{width}-1:0] o__payload;
  output reg o__valid = 0;
  (* ram_style = "block" *) reg [{width}-1:0] words [0:(1 << {address})-1];
  wire write;
  wire [{address}-1:0] from, to;
  wire [{width}-1:0] value;
  assign {{write, from, to, value}} = i__payload;
  integer n;
  initial for (n = 0; n < 1 << {address}; n = n + 1) words[n] = n * 36'h9e3779b97 >> 36 - {width};
  always @(posedge clk) begin
    if (i__valid && write) words[to] <= value;
    if (i__valid) o__payload <= words[from];
    o__valid <= i__valid;
  end
endmodule
"""


@pytest.mark.slow
@pytest.mark.parametrize(("width", "address"), [(36, 9), (18, 10), (9, 11), (4, 12)])
def test_a_synthesised_memory_keeps_its_contents_and_its_writes(tmp_path, width, address):
    bits = 1 + 2 * address + width
    (tmp_path / "memory.v").write_text(MEMORY.format(word=bits, width=width, address=address))
    script = "synth_xilinx -noiopad -noclkbuf -top memory; write_verilog -noattr netlist.v"
    tools.find("yosys").run(["-q", "-p", script, "memory.v"], cwd=tmp_path)
    assert "RAMB18E1" in (tmp_path / "netlist.v").read_text()

    rng = random.Random(width)
    memory = [n * 0x9E3779B97 % 2**36 >> 36 - width for n in range(1 << address)]
    places = [*range(16), *rng.sample(range(1 << address), 30)]
    words, expected = [], []
    for _ in range(500):
        write, source, target = rng.random() < 0.3, rng.choice(places), rng.choice(places)
        value = rng.getrandbits(width)
        words.append(((write << address | source) << address | target) << width | value)
        expected.append(memory[source])
        if write:
            memory[target] = value
    assert run_block(tmp_path / "netlist.v", "memory", words, 500, idle=0.2)[0] == expected
