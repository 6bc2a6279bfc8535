"""DSP48E1, instantiated with every parameter set: Yosys's inference makes wrong circuits."""

from collections.abc import Sequence

from amaranth import Cat, ClockSignal, Const, Instance, Module, Signal, Value, signed

from hw.logic import cast

WIDE, NARROW, SUM = 25, 18, 48
"""Signed bits of the multiplier's two ports, and of its result."""
LATENCY = 3

_ADD_C, _ADD_CASCADE = 0b011_01_01, 0b001_01_01
_REGISTERED = (
    "AREG BREG CREG MREG PREG ACASCREG BCASCREG ALUMODEREG OPMODEREG INMODEREG CARRYINREG "
    "CARRYINSELREG"
)
_PARAMETERS = dict.fromkeys(_REGISTERED.split(), 1) | {
    "ADREG": 0,
    "DREG": 0,
    "A_INPUT": "DIRECT",
    "B_INPUT": "DIRECT",
    "USE_DPORT": "FALSE",
    "USE_MULT": "MULTIPLY",
    "USE_SIMD": "ONE48",
    "USE_PATTERN_DETECT": "NO_PATDET",
    "AUTORESET_PATDET": "NO_RESET",
    "SEL_MASK": "MASK",
    "SEL_PATTERN": "PATTERN",
    "MASK": Const(2**46 - 1, SUM),
    "PATTERN": Const(0, SUM),
}
_HIGH = "CEA1 CEA2 CEB1 CEB2 CEC CEM CEP CECTRL CEALUMODE CEINMODE CECARRYIN"
_LOW = "CEAD CED CARRYIN RSTA RSTB RSTC RSTD RSTM RSTP RSTCTRL RSTALUMODE RSTINMODE RSTALLCARRYIN"
_TIED = (
    dict.fromkeys(_HIGH.split(), Const(1, 1))
    | dict.fromkeys(_LOW.split(), Const(0, 1))
    | {"ALUMODE": Const(0, 4), "INMODE": Const(0, 5), "CARRYINSEL": Const(0, 3)}
)


def cascade(m: Module, pairs: Sequence[tuple[Value, Value]], start: int, order: int) -> Value:
    """`start` plus the products of (wide, narrow) `pairs`, `LATENCY` cycles after the last pair.

    Each pair is due one cycle after the one before. The floorplan puts DSPs side by side in the
    `order` given, and these take the numbers from there on.
    """
    total: Value = Const(start, SUM)
    for n, (wide, narrow) in enumerate(pairs):
        inputs = _TIED | {
            "CLK": ClockSignal(),
            "A": Cat(cast(wide, signed(WIDE)), Const(0, 5)),
            "B": cast(narrow, signed(NARROW)),
            "OPMODE": Const(_ADD_CASCADE if n else _ADD_C, 7),
            "PCIN" if n else "C": total,
        }
        total = Signal(SUM, name="total")
        m.submodules[f"dsp{order + n}"] = Instance(
            "DSP48E1",
            ("a", "boxgate_order", order + n),
            *(("p", name, value) for name, value in _PARAMETERS.items()),
            *(("i", name, value) for name, value in inputs.items()),
            ("o", "P" if n == len(pairs) - 1 else "PCOUT", total),
        )
    return total
