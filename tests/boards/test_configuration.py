from hypothesis import given
from hypothesis import strategies as st

from boards.configuration import truth_table


@given(st.integers(0, 2**64 - 1), st.lists(st.integers(1, 6), max_size=6), st.integers(0, 63))
def test_a_lut_computes_its_function_wherever_its_inputs_arrive(init, pins, levels):
    level = dict(enumerate(reversed(f"{levels:06b}"), start=1))
    logical = int("0" + "".join(level[pin] for pin in reversed(pins)), 2)
    assert truth_table(init, pins) >> levels & 1 == init >> logical & 1


def test_one_net_on_two_inputs():
    exclusive_or, both = 0b0110, 0b1000
    assert truth_table(exclusive_or, [3, 3]) == 0
    assert truth_table(both, [1, 1]) == 0xAAAA_AAAA_AAAA_AAAA
