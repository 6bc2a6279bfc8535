"""The real hardware just behind its UART, driven byte by byte by the host's own code."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sw.data.encoder import Encoded
from sw.errors import UserError
from sw.host.device import Mismatch, checked
from sw.host.protocol import BITS_A_BYTE, DELIMITER, Deframer, Reply, Request, frame
from sw.host.replay import replay
from tests.hw.link.standin import BAUD, DESIGNS, MISS_CYCLES
from tests.hw.link.wire import BYTE_TIME, Noise, Wire

pytestmark = pytest.mark.slow


def assert_exact(wire, rows, seed=0):
    samples, client = wire.design.samples(rows, seed), wire.client(seed=seed)
    got, expected = client.answer(samples), wire.design.model.answer(*samples)
    np.testing.assert_array_equal(got.values, expected.values)
    np.testing.assert_array_equal(got.by_gate, expected.by_gate)
    return client.session


def replies_to(wire, data):
    """Every message that comes back, until the line has been quiet for a while."""
    received = wire.exchange(data, (len(data) + 400) * BYTE_TIME)
    while more := wire.exchange(b"", (len(wire.outgoing) + 400) * BYTE_TIME):
        received += more
    return Deframer().feed(received)


def test_100000_samples_cross_a_link_that_spoils_one_byte_in_1000():
    out, back = Noise(0.001, seed=1), Noise(0.001, seed=2)
    with Wire("small", out=out, back=back) as wire:
        session = assert_exact(wire, 100_000)
    assert min(out.count, back.count, session.resent, wire.damaged) > 100


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize(("rate", "delay"), [(0, 0), (0.001, 0.016), (0.004, 0)])
def test_every_layout_is_exact(name, rate, delay):
    with Wire(name, delay=delay, out=Noise(rate, 3), back=Noise(rate, 4)) as wire:
        session = assert_exact(wire, 80_000 // wire.design.layout.sample_bits)
    assert bool(session.resent) == bool(wire.damaged) == bool(rate)


@pytest.mark.parametrize("name", ["small", "image", "filter"])
def test_payload_fills_90_percent_of_the_line_at_a_16_ms_reply_delay(name):
    # A real byte lasts 500 cycles. Fewer can only lower the share, and matter only to long replies.
    cycles, size = (500, 100_000) if name == "filter" else (32, 600_000)
    with Wire(name, delay=0.016, cycles=cycles) as wire:
        layout = wire.design.layout
        rows = 8 * size // layout.sample_bits
        arrivals, done = [], 0
        for answers in checked(wire.client(), wire.design.model, [wire.design.samples(rows)]):
            arrivals.append((wire.now(), done := done + len(answers.values)))
    # The filter's run is short, as its cycles are many: leave out the greeting and first delay.
    start, before = arrivals[0] if name == "filter" else (0, 0)
    payload = (rows - before) * layout.sample_bits / 8
    share = payload / (arrivals[-1][0] - start) / (BAUD / BITS_A_BYTE)
    print(f"{name}: payload is {share:.1%} of the line")
    assert done == rows
    assert share >= 0.9


@pytest.mark.parametrize("name", DESIGNS)
def test_replay_measures_the_cores_own_cycles(name):
    with Wire(name, out=Noise(0.001, 5), back=Noise(0.001, 6)) as wire:
        design = wire.design
        samples = design.samples(3000)
        measured = replay(wire.client(), design.model, samples)
    k = design.model.answer(*samples).by_gate.mean()
    waits = MISS_CYCLES if design.layout.classifies else 0
    assert measured.by_gate / measured.samples == pytest.approx(k, abs=0.005)
    cycles = design.ports.samples.beats + (1 - k) * waits
    assert measured.cycles_per_sample == pytest.approx(cycles, rel=0.005)


@pytest.mark.parametrize("name", ["small", "wide"])
@pytest.mark.parametrize("rows", [1, 2, 300])
def test_replay_reaches_one_sample_a_cycle(name, rows):
    with Wire(name) as wire:
        samples = wire.design.samples(1000)
        hits = np.flatnonzero(wire.design.model.answer(*samples).by_gate)[:rows]
        only_hits = Encoded(samples.codes[hits], samples.outside[hits])
        measured = replay(wire.client(), wire.design.model, only_hits)
        assert measured.cycles == measured.samples == measured.by_gate
        assert_exact(wire, 50)


def test_wrong_answers_are_caught_in_a_stream_and_in_a_replay():
    with Wire("small") as wire:
        model, samples = wire.design.model, wire.design.samples(500)
        other = replace(model, gate=replace(model.gate, owners=np.array([0])))
        first = int(model.answer(*samples).by_gate[5:].argmax())
        rest = Encoded(samples.codes[5:], samples.outside[5:])
        kept = []
        with pytest.raises(Mismatch, match=f"sample {first + 1} differs"):
            kept.extend(checked(wire.client(), other, [rest]))
        assert sum(len(answers.values) for answers in kept) == first
        with pytest.raises(UserError, match="at full rate"):
            replay(wire.client(seed=1), other, samples)


def test_a_reset_in_mid_stream_is_reported_and_the_next_run_works():
    with Wire("small", delay=0.002) as wire:
        stream = checked(wire.client(), wire.design.model, [wire.design.samples(50_000)])
        next(stream)
        wire.reset()
        with pytest.raises(UserError, match="reset in mid-stream"):
            list(stream)
        assert_exact(wire, 1000, seed=1)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_run_works_after_one_that_was_cut_off_in_mid_frame(name):
    with Wire(name, delay=0.016) as wire:
        rows = 400_000 // wire.design.layout.sample_bits
        next(wire.client().stream([wire.design.samples(rows)]))
        del wire.outgoing[-100:]
        assert_exact(wire, rows // 10, seed=1)


def test_another_build_is_refused_by_name():
    with Wire("small") as wire, pytest.raises(UserError, match="holds build 00c0ffee12345678"):
        wire.client(build_id=b"another!").answer(wire.design.samples(1))


POLL = Request(round=9, sequence=0x1234).pack()
BAD_FRAMES = {
    "truncated": frame(POLL)[:-3] + DELIMITER,
    "a wrong CRC": frame(POLL).replace(b"\x09", b"\x0a"),
    "shorter than a header": frame(POLL[:-1]),
    "only a CRC": frame(b""),
    "a code that points past the end": frame(POLL)[:-1] + b"\x07" + DELIMITER,
    "oversized": frame(POLL + bytes(246)),
    "longer than the receiver's memory": frame(POLL + bytes(range(256)) * 10),
}


@pytest.mark.parametrize("fault", BAD_FRAMES)
def test_a_bad_frame_is_dropped_and_the_next_is_answered(fault):
    with Wire("small") as wire:
        assert replies_to(wire, BAD_FRAMES[fault]) == []
        assert wire.damaged == 1
        (reply,) = replies_to(wire, DELIMITER * 3 + frame(POLL))
        assert Reply.unpack(reply) == Reply(round=9, heard=0x1234)
        assert wire.damaged == 1


def test_results_wait_in_the_core_while_the_host_acknowledges_none():
    """Every reply is lost for a time, so the result memory fills."""
    with Wire("small") as wire:
        wire.back = lambda data: b"" if 0.002 < wire.now() < 0.2 else data
        assert_exact(wire, 20_000)


JUNK = st.lists(
    st.one_of(
        st.binary(max_size=600),
        st.sampled_from(list(BAD_FRAMES.values())),
        st.tuples(st.binary(min_size=6, max_size=246), st.integers(1, 250)).map(
            lambda pair: frame(pair[0])[: pair[1]].rstrip(DELIMITER)[:-1]
        ),
    ),
    min_size=1,
    max_size=6,
).map(b"".join)


@settings(max_examples=60)
@given(JUNK, st.integers(0, 12), st.integers(0, 250), st.booleans())
def test_fuzz_junk_in_mid_stream_changes_no_answer(junk, turn, at, towards_board):
    turns = iter(range(10**9))

    def spoil(data):
        return data[:at] + junk + data[at:] if data and next(turns) == turn else data

    with Wire("small", **{"out" if towards_board else "back": spoil}) as wire:
        assert_exact(wire, 6000)


@settings(max_examples=100)
@given(st.sampled_from(list(DESIGNS)), st.lists(st.binary(min_size=5, max_size=249), max_size=12))
def test_fuzz_no_sound_frame_leaves_the_board_unable_to_open(name, messages):
    with Wire(name) as wire:
        wire.exchange(frame(Request(open=1).pack()) + b"".join(map(frame, messages)), 0)
        assert_exact(wire, 3)
