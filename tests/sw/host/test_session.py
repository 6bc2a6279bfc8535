"""The protocol's engine against scripted replies, on a clock of the test's own."""

from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sw.errors import UserError
from sw.host.protocol import Deframer, Reply, Request, Status, frame, short_id
from sw.host.session import SILENCE, STALL, Session
from tests.hw.link.standin import BAUD, BUILD_ID, DESIGNS

DESIGN = DESIGNS["small"]()
LAYOUT = DESIGN.layout
FIRST = 0xFFFE  # so that sequence numbers wrap
IDLE = Reply(opened=1, round=1, heard=FIRST, expected=FIRST)


def greeting(**changes):
    return frame(replace(IDLE, status=1, **changes).pack() + Status(short_id(BUILD_ID)).pack())


def unopened():
    session = Session(LAYOUT, BUILD_ID, BAUD, nonce=1 << 16 | FIRST)
    session.transmit(0)
    return session


def loaded(rows, wait=0.001):
    session = unopened()
    session.receive(greeting(), wait)
    session.send(LAYOUT.pack(DESIGN.samples(rows)))
    return session


def requests(data):
    return [(Request.unpack(m), m[Request.size() :]) for m in Deframer().feed(data)]


def wait_out(session, respond=lambda data: b"", now=0.0):
    """The error that ends it, and when."""
    with pytest.raises(UserError) as caught:
        while now < 1e5:
            session.receive(respond(session.transmit(now)), now)
            now = session.deadline
    return caught.value, now


def test_a_silent_board_is_reported_in_seconds():
    error, when = wait_out(unopened())
    assert "does not answer" in error.message
    assert SILENCE < when < SILENCE + 1


def test_other_bytes_are_told_from_silence():
    assert "not boxgate's" in wait_out(unopened(), lambda data: b"login: ")[0].message


def test_a_port_that_echoes_is_not_taken_for_another_version():
    session = Session(LAYOUT, BUILD_ID, BAUD, nonce=0, hold=True)
    assert "not boxgate's" in wait_out(session, lambda data: data)[0].message


def test_noise_in_mid_stream_is_not_taken_for_the_wrong_port():
    assert "noisy" in wait_out(loaded(10), lambda data: b"\7\0")[0].message


def test_a_board_that_falls_silent_is_reported():
    assert "stopped answering" in wait_out(loaded(10))[0].message


def test_a_slow_board_gets_longer():
    assert wait_out(loaded(10, wait=2.0), now=2.0)[1] > 40


def test_a_board_that_replies_without_progress_is_reported():
    error, when = wait_out(loaded(10), lambda data: frame(IDLE.pack()))
    assert "no progress" in error.message
    assert STALL < when < STALL + 5


def test_a_line_that_loses_every_frame_with_a_payload_is_reported():
    session = loaded(1000)
    with pytest.raises(UserError, match="no progress"):
        for turn in range(2000):
            last, _ = requests(session.transmit(turn / 50))[-1]
            reply = replace(IDLE, round=last.round, heard=last.sequence)
            session.receive(frame(reply.pack()), turn / 50)


def test_a_pause_of_the_hosts_own_costs_one_probe_and_no_resending():
    session = loaded(1000)
    session.transmit(0.001)
    assert [payload for _, payload in requests(session.transmit(3600))] == [b""]


def test_another_version_is_refused():
    with pytest.raises(UserError, match="version 2"):
        unopened().receive(frame(Reply(version=2).pack()), 0)


def test_an_earlier_sessions_replies_do_not_open_this_one():
    session = unopened()
    session.receive(greeting(round=2) + greeting(heard=5) + frame(IDLE.pack() + b"old"), 0)
    assert not session.opened
    assert not session.results


def test_no_more_is_sent_than_the_board_has_room_for():
    session, sent, frames = loaded(20_000), 0, 0
    while batch := [payload for _, payload in requests(session.transmit(0.001)) if payload]:
        sent, frames = sent + sum(map(len, batch)), frames + len(batch)
        session.receive(frame(replace(IDLE, expected=FIRST + frames).pack()), 0.001)
    room = LAYOUT.depth * LAYOUT.sample_bits / 8
    assert room - 240 <= sent <= room


def test_one_loss_causes_one_resending_however_many_replies_show_it():
    session = loaded(1000)
    first = requests(session.transmit(0.001))
    for heard in range(2, len(first)):
        session.receive(frame(replace(IDLE, heard=FIRST + heard, expected=FIRST + 1).pack()), 0.002)
    again = requests(session.transmit(0.002))
    assert again[:-1] == [(replace(request, round=2), payload) for request, payload in first[1:]]
    assert session.resent == len(first) - 1


def test_results_are_kept_once_and_in_order():
    session = loaded(10)
    session.transmit(0.001)
    for offset, data in [(0, b"abc"), (5, b"fg"), (1, b"bcde"), (0, b"a"), (5, b"fghijklm")]:
        session.receive(frame(replace(IDLE, offset=offset).pack() + data), 0.002)
    assert session.results == b"abcdefghij"


NEAR = st.integers(-3, 60) | st.integers(0, 0xFFFF)
FLAG = st.integers(0, 1)
REPLIES = st.tuples(
    st.builds(
        Reply, opened=st.just(1), status=FLAG, done=FLAG, round=st.integers(0, 3),
        heard=NEAR, expected=NEAR, taken=NEAR, offset=NEAR,
    ),
    st.binary(max_size=236) | st.just(Status().pack()),
    st.integers(1, 300),
).map(lambda drawn: frame((drawn[0].pack() + drawn[1])[: drawn[2]]))  # fmt: skip


@settings(max_examples=200)
@given(st.lists(REPLIES | st.binary(), max_size=20))
def test_fuzz_no_reply_crashes_the_host_or_invents_a_result(replies):
    session = loaded(2000)
    with suppress(UserError):
        for turn, data in enumerate(replies):
            session.transmit(turn / 50)
            session.receive(data, turn / 50)
    assert len(session.results) <= 2000 * LAYOUT.result_bytes
