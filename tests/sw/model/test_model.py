from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sw.model.gate import MISS
from sw.model.stages import Distance, run
from tests.hw.models import linear, model_of, random_gate, samples, table


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(0, 40), st.booleans(), st.booleans(), st.booleans())
def test_narrow_codes_in_chunks_are_answered_as_wide_ones_at_once(
    seed, count, signed, kernel, gated
):
    rng, x = np.random.default_rng(seed), table(6, *((-128, 127) if signed else (0, 255)))
    stages = [Distance(rng.integers(256, size=(6, 6)))] * kernel + linear(rng, x, 3)
    model = model_of(x, stages, random_gate(rng, x, 3) if gated else None)
    wide = samples(rng, x, 40)[:count].astype(np.int64)
    outside = rng.random(count) < 0.2
    boxes = np.where(outside, MISS, model.gate(wide)) if gated else np.full(count, MISS)

    with patch("sw.model.model._CHUNK_VALUES", 50):
        answers = model.answer(wide.astype(model.encoder.dtype), outside)

    assert answers.by_gate.tolist() == (boxes != MISS).tolist()
    assert (answers.values == np.where(boxes == MISS, run(stages, wide)[:, 0], boxes)).all()
