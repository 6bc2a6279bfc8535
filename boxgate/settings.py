"""What a user may ask of a build, and the checks on all options. Importing this is instant."""

import math
import re
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

from boards.table import CLOCKS_MHZ, DEFAULT_BOARD, VCO_MHZ, board, pll_divider
from sw.errors import UserError
from sw.train.options import Options

Optimize = Literal["throughput", "area", "latency"]
Toolchain = Literal["open", "vivado"]

CORE_NAME = "boxgate_core"


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    board: str = DEFAULT_BOARD
    optimize: Optimize = "throughput"
    rate: float | None = None
    """Samples a second that the core must reach; the plan is then the smallest that does."""
    toolchain: Toolchain = "open"
    bitstream: bool = True
    baud: int = 4_000_000
    name: str = CORE_NAME
    """The core's module."""
    clock: float = CLOCKS_MHZ[0]
    """The fastest clock to try, in MHz."""
    seeds: int = 3
    """Placements to try at a clock that the first one nearly meets."""

    @property
    def clock_mhz(self) -> float:
        return VCO_MHZ / pll_divider(self.clock)

    @property
    def open_flow(self) -> bool:
        return self.bitstream and self.toolchain == "open"


def training_options(**given: Any) -> Options:
    options = _fill(Options, given)
    options.check()
    _at_least("seed", options.seed, 0)
    if options.jobs == 0:
        raise UserError("jobs is 0", "give a number of processes, or -1 for one on each core")
    return options


def build_options(**given: Any) -> BuildOptions:
    options = _fill(BuildOptions, given)
    board(options.board)
    pll_divider(options.clock)
    _at_least("rate", options.rate, 1)
    _at_least("seeds", options.seeds, 1)
    _at_least("baud", options.baud, 1)
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", options.name) or options.name in _TAKEN:
        raise UserError(
            f"the core cannot be named {options.name!r}",
            "use small letters, digits and _, starting with a letter, as in --name wine_core",
        )
    if options.name != CORE_NAME and options.bitstream:
        raise UserError(
            "a name is for a core that goes into your own design", "add --no-bitstream to --name"
        )
    return options


_TAKEN = ("boxgate_top", "boxgate_bench")


def _fill[Settings: (Options, BuildOptions)](
    kind: type[Settings], given: dict[str, Any]
) -> Settings:
    types = {field.name: field.type for field in fields(kind)}
    for name, value in given.items():
        if name not in types:
            raise UserError(f"there is no option {name!r}", f"choose from {', '.join(types)}")
        literals = (t for t in (types[name], *get_args(types[name])) if get_origin(t) is Literal)
        choices = get_args(next(literals, None))
        if choices and value not in (*choices, getattr(kind, name)):
            raise UserError(f"{name} cannot be {value!r}", f"choose one of {', '.join(choices)}")
    return kind(**given)


def _at_least(name: str, value: float | None, least: int) -> None:
    if value is not None and not least <= value < math.inf:
        raise UserError(f"{name.replace('_', '-')} is {value}", f"give a number from {least} up")
