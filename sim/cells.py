"""Simulation models of the Xilinx cells that a design instantiates."""

import re
from functools import cache
from pathlib import Path

from boards import tools

_MODULE = re.compile(r"^module (\w+)\b.*?^endmodule", re.MULTILINE | re.DOTALL)
_TIMING = re.compile(r"^\s*specify\b.*?^\s*endspecify", re.MULTILINE | re.DOTALL)


@cache
def _models() -> dict[str, str]:
    """Yosys's models, and our own where Yosys only declares a cell's ports."""
    files = [tools.cell_models(), *sorted(Path(__file__).parent.glob("*.v"))]
    found = (match for file in files for match in _MODULE.finditer(file.read_text()))
    return {match[1]: _TIMING.sub("", match[0]) for match in found}


def cell_library(design: str) -> str:
    """Verilog for just the cells that `design` uses and does not define."""
    used = set(re.findall(r"^\s*([A-Z]\w+)\s", design, re.MULTILINE))
    used -= set(re.findall(r"^\s*module\s+(\w+)", design, re.MULTILINE))
    return "\n".join(text for name, text in _models().items() if name in used) + "\n"
