import random
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boards.device import device
from boards.floorplan import chains, dsp_columns, floorplan
from boards.netlist import Cell, Netlist
from boards.table import NoRoom, board


def dsps(lengths, block="core.array"):
    cells = []
    for length in lengths:
        for link in range(length):
            order = len(cells)
            pins = {"PCOUT": [order], "PCIN": [order - 1 if link else "0"]}
            name = f"{block}.lane_{order % 3}.dsp_{order}"
            cells.append(Cell(name, "DSP48E1", {}, {"boxgate_order": f"{order:b}"}, pins))
    return cells


def plan(cells, name="arty-a7-35"):
    """Each cell's (column, height)."""
    shuffled = random.Random(0).sample(cells, len(cells))
    part = device(board(name))
    sites = floorplan(Netlist(Path(), {c.name: c for c in shuffled}, Path(), Path()), part)
    place = {s: (x, y) for x, column in enumerate(dsp_columns(part)) for y, s in enumerate(column)}
    return [place[sites[cell.name]] for cell in cells]


@given(st.lists(st.integers(1, 15), min_size=1, max_size=30).filter(lambda n: sum(n) <= 90))
def test_cascades_run_upwards_and_no_site_is_used_twice(lengths):
    cells = dsps(lengths)
    places = plan(cells)
    assert len(set(places)) == len(cells)
    for cell, (below, above) in zip(cells[1:], pairwise(places), strict=True):
        if cell.is_live("PCIN"):
            assert above == (below[0], below[1] + 1)


@pytest.mark.parametrize(("name", "count"), [("arty-a7-35", 90), ("arty-a7-100", 240)])
def test_neighbours_in_the_data_flow_are_neighbours_in_a_column(name, count):
    steps = [(b[0] - a[0], abs(b[1] - a[1])) for a, b in pairwise(plan(dsps([1] * count), name))]
    assert all(step == (0, 1) or step[0] == 1 for step in steps)


def test_blocks_stay_together_in_their_own_order():
    cells = dsps([1] * 5, "core.block_2") + dsps([1] * 4, "core.block_10")
    assert [cell for (cell,) in chains(cells[::-1])] == cells


def test_a_cascade_taller_than_the_die():
    with pytest.raises(NoRoom, match="longest of 61"):
        plan(dsps([61]))
