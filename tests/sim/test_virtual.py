"""The driver, unchanged, on the virtual board."""

import json
import shutil
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sim.virtual import VirtualBoard
from sw.errors import UserError
from sw.host.device import Device
from sw.model.file import digest
from tests.hw.link.standin import DESIGNS, MISS_CYCLES

DESIGN = DESIGNS["small"]()


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return DESIGN.write(tmp_path_factory.mktemp("build"))


@pytest.fixture
def board(build):
    with VirtualBoard(build) as board:
        yield board


def edited(build, tmp_path, model=None, **keys):
    folder = shutil.copytree(build, tmp_path / "edited")
    report = json.loads((folder / "report.json").read_text())
    (folder / "report.json").write_text(json.dumps(report | keys))
    if model:
        model.save(folder / "model.npz")
    return folder


OTHER = replace(DESIGN.model, gate=replace(DESIGN.model.gate, owners=np.array([0])))


@pytest.mark.slow
def test_predict_and_replay(build, board):
    X = DESIGN.samples(3000).codes
    X[::7, 2] = 500  # saturates, so the gate must not answer
    with Device(build, board.port) as device:
        np.testing.assert_array_equal(device.predict(X), DESIGN.model.predict(X))
        assert device.resent == 0
        encoded = DESIGN.model.encoder.encode(X)
        misses = 1 - DESIGN.model.answer(*encoded).by_gate.mean()
        cycles = device.replay(encoded).cycles_per_sample
    assert cycles == pytest.approx(1 + misses * MISS_CYCLES, rel=0.005)


@pytest.mark.slow
def test_a_live_source_has_its_answers_before_it_is_asked_for_more(build, board):
    answered = []

    def source():
        for rows in (1, 0, 3, 1):
            before = sum(answered)
            yield DESIGN.samples(rows)
            assert sum(answered) == before + rows

    with Device(build, board.port) as device:
        for answers in device.stream(source()):
            answered.append(len(answers.values))
    assert sum(answered) == 5


@pytest.mark.slow
def test_memory_stays_flat(build, board):
    held = []
    with Device(build, board.port) as device:
        tracemalloc.start()
        try:
            for _ in device.stream(DESIGN.samples(2000, seed) for seed in range(40)):
                held.append(tracemalloc.get_traced_memory()[0])
        finally:
            tracemalloc.stop()
    assert max(held[len(held) // 2 :]) - max(held[: len(held) // 4]) < 40_000


@pytest.mark.slow
def test_the_next_run_works_after_an_interrupt_and_the_board_then_sleeps(build, board):
    with pytest.raises(KeyboardInterrupt), Device(build, board.port) as device:
        for _ in device.stream([DESIGN.samples(100_000)]):
            raise KeyboardInterrupt
    X = DESIGN.samples(100).codes
    with Device(build, board.port) as device:
        np.testing.assert_array_equal(device.predict(X), DESIGN.model.predict(X))
    stat, deadline = Path(f"/proc/{board._process.pid}/stat"), time.monotonic() + 20
    while stat.read_text().rpartition(")")[2].split()[0] != "S":
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_a_pulled_cable_keeps_the_rows_already_answered(build, board):
    samples, kept = DESIGN.samples(100_000), []
    with Device(build, board.port) as device, pytest.raises(UserError, match="was lost"):
        for answers in device.stream([samples]):
            kept.extend(answers.values)
            board._process.kill()
    assert 0 < len(kept) < 100_000
    np.testing.assert_array_equal(kept, DESIGN.model.answer(*samples).values[: len(kept)])


@pytest.mark.slow
def test_a_wrong_bitstream_and_a_failed_self_test_leave_the_port_free(build, board, tmp_path):
    with pytest.raises(UserError, match="the board holds build 00c0ffee"):
        Device(edited(build, tmp_path / "a", build_id="11" * 8), board.port)
    with pytest.raises(UserError, match="the self-test failed"):
        Device(edited(build, tmp_path / "b", OTHER, model_digest=digest(OTHER).hex()), board.port)
    Device(build, board.port).close()


def test_a_bad_folder_is_refused_before_any_port_is_opened(build, tmp_path):
    port = tmp_path / "no-port"
    with pytest.raises(UserError, match="not the model that was built"):
        Device(edited(build, tmp_path / "a", OTHER), port)
    for n, keys in enumerate(
        [
            {"build_id": 7},
            {"baud": 0},
            {"ports": None},
            {"ports": {"sample_lanes": 0, "score_lanes": 1}},
        ]
    ):
        with pytest.raises(UserError, match="not a build's report"):
            Device(edited(build, tmp_path / str(n), **keys), port)
    with pytest.raises(UserError, match="cannot read"):
        Device(tmp_path, port)
    with pytest.raises(UserError, match="cannot read"):
        VirtualBoard(tmp_path)
