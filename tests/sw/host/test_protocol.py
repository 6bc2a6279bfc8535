import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sw.data.encoder import Encoded
from sw.errors import UserError
from sw.host.protocol import (
    LONGEST_FRAME,
    REPLY_PAYLOAD,
    REQUEST_PAYLOAD,
    Deframer,
    Reply,
    Request,
    check_baud,
    frame,
    link_rate,
)
from sw.host.replay import representative
from tests.hw.link.standin import DESIGNS, classifier

MESSAGES = st.binary(min_size=1, max_size=249)


def test_the_manuals_example_frame():
    request = Request(open=1, round=7, sequence=0x1234)
    assert frame(request.pack()).hex(" ") == "05 01 07 34 12 01 05 fe b6 55 a8 00"


def test_full_frames_fit():
    assert len(frame(b"x" * (Request.size() + REQUEST_PAYLOAD))) <= LONGEST_FRAME
    assert len(frame(b"x" * (Reply.size() + REPLY_PAYLOAD))) <= LONGEST_FRAME


@given(st.lists(MESSAGES), st.integers(1, 300))
def test_messages_survive_being_read_in_any_pieces(messages, piece):
    data, deframer = b"".join(map(frame, messages)), Deframer()
    pieces = (data[n : n + piece] for n in range(0, len(data), piece))
    assert [message for part in pieces for message in deframer.feed(part)] == messages
    assert deframer.damaged == 0


@settings(max_examples=300)
@given(st.binary(max_size=700), MESSAGES, st.integers(0), st.integers(1, 255))
def test_fuzz_junk_and_spoilt_frames_give_no_message(junk, message, at, flip):
    spoilt = bytearray(frame(message))
    spoilt[at % (len(spoilt) - 1)] ^= flip
    deframer = Deframer()
    assert deframer.feed(junk + b"\0" + spoilt + frame(b"next")) == [b"next"]
    assert deframer.damaged


def test_an_oversized_frame_is_dropped_even_if_its_start_is_a_sound_one():
    deframer = Deframer()
    assert deframer.feed(frame(b"x" * 300)) == []
    assert deframer.feed(frame(b"x" * 249)[:-1] + b"\1" * 100_000) == []
    assert deframer.feed(b"\0") == []
    assert deframer.damaged == 2


def test_features_are_packed_to_their_own_widths():
    layout = DESIGNS["small"]().layout
    bits = layout.pack(Encoded(np.array([[-8, 1, 3]]), np.array([True])))
    assert "".join(map(str, bits)) == "1" + "0001" + "1" + "11000000"


def test_the_links_rate_counts_framing_and_the_busier_direction():
    assert link_rate(classifier((64,), 0, 255, 64).ports, 4_000_000) == pytest.approx(5941, abs=1)
    assert link_rate(classifier((2,), 0, 1, 2).ports, 4_000_000) == pytest.approx(373_123, abs=1)


@pytest.mark.parametrize("baud", [9600, 115_200, 921_600, 3_000_000, 6_000_000, 12_000_000])
def test_usual_rates_are_taken(baud):
    check_baud(baud, 200)


@pytest.mark.parametrize("baud", [0, -1, 300, 7_000_000, 10_000_000, 13_000_000])
def test_other_rates_are_refused(baud):
    with pytest.raises(UserError, match="--baud"):
        check_baud(baud, 200)


@given(st.floats(0, 1), st.integers(300, 600))
def test_representative_rows_have_the_gates_share(k, count):
    by_gate = np.arange(5000) < 5000 * k
    rows = representative(by_gate, count, np.random.default_rng(0))
    assert count // 2 < len(set(rows)) == len(rows) <= count
    assert by_gate[rows].mean() == pytest.approx(by_gate.mean(), abs=0.002)
