"""The board's top, through its UART pins under cocotb."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hw import top
from sim.benches.link import Visit
from sim.link import check_top, run_top
from sw.errors import UserError
from sw.host.client import Client
from sw.host.protocol import CYCLES_MACRO
from sw.model.ports import Ports
from tests.hw.link.standin import BAUD, BUILD_ID, DESIGNS, classifier, negator
from tests.hw.link.wire import Noise

SLOW_BAUD = 115_200
"""What the host takes the line for, which keeps its time-outs to few bit times."""


class Spoilt:
    def __init__(self, line, rate):
        self.now, self.line, self.noise = line.now, line, Noise(rate, seed=7)

    def exchange(self, data, timeout):
        return self.noise(self.line.exchange(self.noise(data), timeout))


def talk(design, samples, rate, line):
    client = Client(Spoilt(line, rate), design.layout, BUILD_ID, SLOW_BAUD, lambda bits: 99)
    return client.answer(samples), client.session.resent


@pytest.fixture(scope="module")
def design():
    return DESIGNS["small"]()


@pytest.fixture(scope="module")
def text(design):
    return design.top()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "rate", "skew"), [(2000, 0.001, 0), (150, 0, -0.02), (150, 0, 0.02)]
)
def test_samples_cross_the_pins(design, text, rows, rate, skew):
    samples = design.samples(rows)
    sources = [f"`define {CYCLES_MACRO} 4"] * bool(rate) + [text, design.core]
    visit = Visit(
        talk=partial(talk, design, samples, rate),
        cycles_a_bit=4 if rate else 50,
        baud=SLOW_BAUD,
        patience=1e6,
        skew=skew,
    )
    (got, resent), leds = run_top(sources, visit, bits=1e4, simulator="verilator")
    expected = design.model.answer(*samples)
    np.testing.assert_array_equal(got.values, expected.values)
    np.testing.assert_array_equal(got.by_gate, expected.by_gate)
    assert bool(resent) == bool(rate)
    assert leds & 0b111 == (0b111 if rate else 0b011)


@pytest.mark.slow
def test_the_brief_check_passes_a_sound_top_and_finds_planted_faults(design, text):
    def faults(text=text, build_id=BUILD_ID, clock_mhz=200):
        return check_top(text, design.model, design.ports, clock_mhz, BAUD, build_id)

    assert faults() == []
    assert "holds build" in faults(build_id=b"other")[0]
    assert "no answer" in faults(clock_mhz=160)[0]
    assert "no answer" in faults(text.replace(".s_axis_tdata(", ".s_axis_tdata(1 ^ "))[0]
    assert "no answer" in faults(text.replace(".s_axis_tuser(", ".s_axis_tuser(!"))[0]


@pytest.mark.parametrize("name", DESIGNS)
def test_overhead_counts_every_block_ram(name):
    design = DESIGNS[name]()
    memories = design.top(simulation=True).count('ram_style = "block"')
    assert memories == top.overhead(design.ports).bram18 <= 20


@given(st.integers(1, 300), st.integers(1, 6), st.data())
def test_the_reserve_covers_a_table_in_any_lanes(features, bits, data):
    model = classifier((features,), 0, 2**bits - 1, 1).model
    ports = Ports.of(model, data.draw(st.integers(1, features)), 1)
    assert top.overhead(ports).fits(top.reserve(model))


@given(st.integers(1, 500), st.integers(1, 2**15), st.sampled_from([1, 2, 4]))
def test_the_reserve_covers_a_filter_in_any_lanes(length, high, lanes):
    design = negator(4 * length, high, lanes)
    assert top.overhead(design.ports).fits(top.reserve(design.model))


def test_a_rate_that_the_uart_cannot_follow_is_refused(design):
    with pytest.raises(UserError, match="at 100 MHz the link cannot run at 12,000,000"):
        design.top(clock_mhz=100, baud=12_000_000)
