import pytest
from hypothesis import given
from hypothesis import strategies as st

from boards.device import device
from boards.table import BOARDS, CLOCKS_MHZ, Resources, board, pll_divider
from sw.errors import UserError

resources = st.builds(Resources, *[st.integers(0, 1000)] * 4)


@given(resources, resources)
def test_resources_add_up(a, b):
    assert a + b - b == a
    assert a * 2 == a + a
    assert a.fits(a + b)
    assert (a + b).fits(a) == (b == Resources())


def test_an_unknown_board_lists_the_known_ones():
    with pytest.raises(UserError, match=r"no board named 'arty'\n hint: .*arty-a7-35"):
        board("arty")


def test_the_arty_has_the_pins_of_its_schematic():
    sites = {port: pin.site for port, pin in board("arty-a7-35").pins.items()}
    assert [sites[port] for port in ("clk", "uart_rx", "uart_tx")] == ["E3", "A9", "D10"]


@pytest.mark.parametrize("entry", BOARDS.values(), ids=BOARDS)
def test_each_entry_agrees_with_its_platform_and_the_database(entry):
    platform = entry.platform()
    assert entry.part.startswith(
        platform.device.lower().removesuffix("i") + platform.package.lower()
    )
    assert platform.default_clk_frequency == 100e6
    assert len({pin.site for pin in entry.pins.values()} & device(entry).pins.keys()) == 7


def test_clocks_may_be_rounded_but_not_invented():
    assert [pll_divider(round(mhz)) for mhz in CLOCKS_MHZ] == [4, 5, 6, 7, 8]
    with pytest.raises(UserError, match="cannot make 150 MHz"):
        pll_divider(150)
