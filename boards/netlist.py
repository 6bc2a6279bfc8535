"""The cells of a synthesised design, read from Yosys's JSON."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boards.table import Resources

Bit = int | str
"""A net's number, or the constant ``"0"`` or ``"1"``."""

FLIP_FLOPS = ("FDRE", "FDSE")


@dataclass(frozen=True)
class Cell:
    """One primitive. Parameters and attributes are text, numbers in binary."""

    name: str
    type: str
    parameters: dict[str, str]
    attributes: dict[str, str]
    connections: dict[str, list[Bit]]

    def number(self, parameter: str, default: int = 0) -> int:
        value = self.parameters.get(parameter)
        return default if value is None else int(value.replace("x", "0"), 2)

    def text(self, parameter: str, default: str) -> str:
        return self.parameters.get(parameter, default).strip()

    def bit(self, port: str, index: int = 0) -> Bit:
        """What drives one pin. A pin that is left open is 0."""
        bits = self.connections.get(port, [])
        return bits[index] if index < len(bits) else "0"

    def is_live(self, port: str) -> bool:
        """Whether any pin of the port has a net on it, and not a constant."""
        return any(isinstance(bit, int) for bit in self.connections.get(port, []))


def cells_of(module: dict[str, Any]) -> dict[str, Cell]:
    """The cells of one module of a Yosys JSON file, by name."""
    return {
        name: Cell(name, cell["type"], cell["parameters"], cell["attributes"], cell["connections"])
        for name, cell in module["cells"].items()
    }


@dataclass(frozen=True, eq=False)
class Netlist:
    """A synthesised design: flat for place-and-route, and as Verilog for simulation."""

    json: Path
    cells: dict[str, Cell]
    core_verilog: Path
    """The core's cells, with all of its ports."""
    top_verilog: Path
    """The cells around the core."""

    @classmethod
    def read(cls, path: Path, core_verilog: Path, top_verilog: Path) -> Netlist:
        (module,) = json.loads(path.read_bytes())["modules"].values()
        return cls(path, cells_of(module), core_verilog, top_verilog)

    def of_type(self, *types: str) -> list[Cell]:
        return [cell for cell in self.cells.values() if cell.type in types]

    @property
    def least_resources(self) -> Resources:
        """What the design needs at the very least: two small LUTs can share a site."""
        small = len(self.of_type("INV", *(f"LUT{inputs}" for inputs in range(1, 6))))
        return Resources(
            lut=max(len(self.of_type("LUT6")) + -(-small // 2), 4 * len(self.of_type("CARRY4"))),
            ff=len(self.of_type(*FLIP_FLOPS)),
            dsp=len(self.of_type("DSP48E1")),
            bram18=len(self.of_type("RAMB18E1")) + 2 * len(self.of_type("RAMB36E1")),
        )
