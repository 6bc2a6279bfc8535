import pytest
from amaranth.back import verilog
from amaranth.hdl import Module
from amaranth.lib import stream, wiring

from sim.block import run_block
from sim.compilers import SimulationError
from sim.harness import run_bench


class Doubler(wiring.Component):
    def __init__(self):
        super().__init__(
            {"i": wiring.In(stream.Signature(70)), "o": wiring.Out(stream.Signature(71))}
        )

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.i.ready.eq(self.o.ready | ~self.o.valid)
        with m.If(self.i.ready):
            m.d.sync += [self.o.payload.eq(2 * self.i.payload), self.o.valid.eq(self.i.valid)]
        return m


@pytest.fixture(scope="module")
def doubler():
    return verilog.convert(Doubler(), name="doubler")


WORDS = [n << 60 | n for n in range(100)]


def test_a_word_a_cycle_takes_the_words_plus_the_latency(doubler):
    assert run_block(doubler, "doubler", WORDS, 100) == ([2 * word for word in WORDS], 101)


def test_idling_and_stalls_lose_nothing(doubler):
    words, cycles = run_block(doubler, "doubler", WORDS, 100, idle=0.4, stall=0.4, seed=3)
    assert words == [2 * word for word in WORDS]
    assert cycles > 200


@pytest.mark.parametrize(("count", "message"), [(99, "after all 99"), (101, "hung")])
def test_too_many_or_too_few_words_fail(doubler, count, message):
    with pytest.raises(SimulationError, match=message):
        run_block(doubler, "doubler", WORDS, count, patience=10)


def test_a_bench_without_tests_fails(doubler):
    with pytest.raises(SimulationError, match="ran 0 of 1 tests"):
        run_bench([doubler], "doubler", "sim.benches.job")


@pytest.mark.slow
def test_waves_show_the_blocks_signals(doubler, tmp_path):
    waves = tmp_path / "é s" / "waves.vcd"
    run_block(doubler, "doubler", WORDS, 100, waves=waves)
    assert "o__payload" in waves.read_text()


@pytest.mark.slow
def test_a_python_without_its_shared_library_can_simulate(doubler, monkeypatch):
    monkeypatch.setattr("sim.harness.find_libpython", lambda: None)
    assert run_block(doubler, "doubler", [21], 1) == ([42], 2)
