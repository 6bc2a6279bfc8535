"""The vectors are a design for the xc7a35tcsg324-1, and the bits from Project X-Ray's assembler."""

import lzma
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boards import fasm
from boards.assembler import assemble, bit_name, read_bitstream, write_bitstream
from boards.device import device
from boards.table import board

SLICE = "CLBLL_L_X2Y0.SLICEL_X0"


@pytest.fixture(scope="module")
def part():
    return device(board("arty-a7-35"))


def vector(name):
    return lzma.decompress((Path(__file__).parent / "vectors" / name).read_bytes()).decode()


def test_the_bitstream_matches_project_x_ray_bit_for_bit(part, tmp_path):
    ones = assemble(fasm.parse(vector("primitives.fasm.xz")), part)
    assert [bit_name(bit) for bit in ones] == vector("primitives.bits.xz").split()
    write_bitstream(ones, part, tmp_path / "design.bit")
    assert np.array_equal(read_bitstream(tmp_path / "design.bit", part), ones)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{SLICE}.NO_SUCH_THING", "unknown feature CLBLL_L_X2Y0.SLICEL_X0.NO_SUCH_THING"),
        (f"{SLICE}.ALUT.INIT[64]", "unknown feature"),
        (f"{SLICE}.ELUT.INIT[63:0] = 64'h0", "unknown feature"),
        ("CLBLL_L_X999Y0.SLICEL_X0.FFSYNC", "has no tile"),
        (f"{SLICE}.CLKINV\n{SLICE}.NOCLKINV", "CLKINV conflicts with .*NOCLKINV"),
        (f"{SLICE}.ALUT.INIT[1:0] = 3'b111", "wider than its range"),
        (f"{SLICE}.ALUT.INIT[1:0] = three", "cannot read"),
    ],
)
def test_bad_fasm_is_refused(part, text, message):
    with pytest.raises(fasm.FasmError, match=message):
        assemble(fasm.parse(text), part)


@given(value=st.integers(0, 2**64 - 1))
def test_a_vector_is_its_bits_one_by_one(part, value):
    whole = fasm.amend("", {f"{SLICE}.ALUT.INIT": (value, 64)}, "a LUT")
    single = "\n".join(f"{SLICE}.ALUT.INIT[{n}]" for n in range(64) if value >> n & 1)
    ones = assemble(fasm.parse(whole), part)
    assert len(ones) == value.bit_count()
    assert np.array_equal(ones, assemble(fasm.parse(single), part))


def test_a_lone_pin_takes_its_own_half_of_the_aliased_tile(part):
    (low,) = assemble(fasm.parse("LIOB33_SING_X0Y0.IOB_Y0.PULLTYPE.NONE"), part)
    (high,) = assemble(fasm.parse("LIOB33_SING_X0Y49.IOB_Y1.PULLTYPE.NONE"), part)
    assert int(bit_name(low).split("_")[2]) in (0, 1)
    assert int(bit_name(high).split("_")[2]) in (99, 100)


def test_stepdown_reaches_every_pin_of_its_bank(part):
    stepdown = "LVCMOS12_LVCMOS15_LVCMOS18_SSTL135_SSTL15.STEPDOWN"
    bank = [pin for pin in part.pins.values() if pin.bank == "34"]
    lines = [f"{pin.tile}.{pin.half}.{stepdown}" for pin in bank]
    ones = assemble(fasm.parse(lines[7]), part)
    assert len(ones) >= len(bank) == 50
    assert np.array_equal(ones, assemble(fasm.parse("\n".join(lines)), part))
