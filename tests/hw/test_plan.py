from dataclasses import replace

import numpy as np
import pytest

from boards.table import BOARDS
from hw.plan import choices, plan
from sw.errors import UserError
from sw.model.decisions import Argmax
from sw.model.stages import Distance, Lookup
from tests.hw.models import ROOM, dense, linear, model_of, table


@pytest.fixture(scope="module")
def svm():
    rng, x = np.random.default_rng(0), table(64)
    kernel = Lookup(np.arange(255, -1, -1), 0, 6)
    centres = Distance(rng.integers(0, 32, (48, 64)))
    return model_of(x, [centres, kernel, dense(rng, 10, 48, 10), Argmax()])


def test_choices_run_from_fast_to_small_and_all_fit(svm):
    plans = choices(svm, ROOM)
    cycles = [each.cycles_per_sample for each in plans]
    assert cycles == sorted(set(cycles))
    assert cycles[0] <= 25
    assert plans[-1].resources.dsp <= 3
    assert all(each.resources.fits(ROOM) for each in plans)


def test_narrow_products_share_a_dsp(svm):
    planned = plan(svm, ROOM)
    assert svm.macs_per_sample / planned.main_cycles > 1.5 * planned.resources.dsp
    assert [row["name"] for row in planned.describe() if row["bottleneck"]] == [
        "distance, DSP array"
    ]


def test_a_rate_is_met_with_little_to_spare(svm):
    assert 100 < plan(svm, ROOM, rate=1e6, clock_mhz=200).cycles_per_sample <= 200
    with pytest.raises(UserError, match="not 100,000,000"):
        plan(svm, ROOM, rate=1e8)


def test_a_small_model_unrolls_and_a_board_without_dsps_still_folds(svm):
    x = table(8)
    small = plan(model_of(x, linear(np.random.default_rng(0), x, 3)), ROOM)
    assert (small.cycles_per_sample, small.resources.dsp) == (1, 0)
    assert plan(svm, replace(ROOM, dsp=0)).resources.dsp == 0


@pytest.mark.slow
def test_a_model_too_large_names_the_shortage_and_a_board_that_has_room():
    rng, x = np.random.default_rng(0), table(500, 0, 255)
    model = model_of(x, [dense(rng, 600, 500, 8), Argmax()])
    with pytest.raises(UserError, match=r"needs \d+ block RAMs") as refusal:
        plan(model, BOARDS["arty-a7-35"].capacity)
    assert "--board arty-a7-100" in refusal.value.hint
    assert plan(model, BOARDS["arty-a7-100"].capacity).resources.bram18 > 100
