"""Synthesis with Yosys, held to the cells that the rest of the open flow gets right."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from boards import tools
from boards.netlist import Netlist
from boards.table import Board
from sw.errors import UserError

TOP = "boxgate_top"
CORE = "boxgate_core"
CORE_INSTANCE = "core"

# -nodsp: Yosys infers wrong DSPs, and the same pass rewrites the instances that we give it.
# -nolutram, -nosrl: nextpnr drops their initial contents.
# -nowidelut: MUXF7 and MUXF8 tie LUTs into rigid clusters, which place worse.
_SYNTHESIS = """
read_verilog -lib -specify +/xilinx/cells_sim.v
read_verilog -lib +/xilinx/cells_xtra.v
hierarchy -check -top {module}
proc

# ABC9 names bit 1 of x "x[1]", and fails if a wire has that name.
rename -hide w:*[[]*

# Yosys merges equal registers unless the cell itself, and not just its wire, is marked.
setattr -set keep 1 w:* a:keep %i %a %ci1:+[Q] t:$dff %i

synth_xilinx -top {module} -flatten {flags} -run prepare:
delete t:$scopeinfo
setundef -zero -params
rename -enumerate -pattern cell__% t:*

# For simulation, where wide wires that many cells drive bit by bit are very slow.
design -push-copy
splitnets
opt_clean -purge
select {module}
write_verilog -noattr -selected {part}_netlist.v
select -clear
design -pop
"""
_FLAGS = "-nodsp -nolutram -nosrl -nowidelut -noclkbuf"

_SAVE_CORE = """
select {module}
write_rtlil -selected core_netlist.il
"""

# For place-and-route: flat, and without the cells that only feed ports left open. Yosys's
# own names for nets can hold a file's path, which nextpnr's SDF cannot carry.
_JOIN = f"""
read_rtlil -overwrite core_netlist.il
flatten -noscopeinfo
opt_clean
select {TOP}
rename -enumerate -pattern $$net%
write_json -selected netlist.json
"""


def synthesise(sources: Sequence[Path], board: Board, folder: Path) -> Netlist:
    """Synthesise `boxgate_top` and the `boxgate_core` inside it, for any of our boards.

    Each has a file of its own among `sources`. If only the top's has changed since the last call
    in this folder, the core's netlist is used again.
    """
    paths = source_paths(sources)
    declares_top = re.compile(rf"^\s*module\s+{TOP}\b".encode(), re.MULTILINE)
    tops = [path for path in paths if declares_top.search(path.read_bytes())]
    if len(tops) != 1:
        raise UserError(f"{len(tops)} files declare the module {TOP}", "give exactly one that does")
    synthesise_core([path for path in paths if path not in tops], CORE, folder)
    return synthesise_top(tops[0], folder)


def synthesise_core(sources: Sequence[Path], module: str, folder: Path) -> None:
    """Leave the module's netlist in `folder`, unless it is there. The log is yosys-core.log."""
    paths = source_paths(sources)
    script = (_SYNTHESIS + _SAVE_CORE).format(
        module=module_name(module), part="core", flags=f"{_FLAGS} -noiopad"
    )
    texts = [path.read_bytes() for path in paths]
    key = hashlib.sha256(repr([script, tools.find("yosys").command, texts]).encode()).hexdigest()
    stamp = folder / "core_netlist.key"
    reads_other_files = any(b"`include" in text or b"$readmem" in text for text in texts)
    if reads_other_files or not stamp.exists() or stamp.read_text() != key:
        stamp.unlink(missing_ok=True)
        _yosys("core", script, paths, folder)
        stamp.write_text(key)


def synthesise_top(source: Path, folder: Path) -> Netlist:
    """Put the top around the core that is in `folder`. The log is yosys-top.log."""
    synthesis = _SYNTHESIS.format(module=TOP, part="top", flags=_FLAGS)
    script = f"read_rtlil -lib core_netlist.il\n{synthesis}{_JOIN}"
    _yosys("top", script, source_paths([source]), folder)
    return Netlist.read(
        folder / "netlist.json", folder / "core_netlist.v", folder / "top_netlist.v"
    )


def module_name(name: str) -> str:
    """`name`, if it can stand in a Yosys script as it is."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise UserError(f"{name!r} is not a plain module name", "use letters, digits and _ only")
    return name


def source_paths(sources: Sequence[Path]) -> list[Path]:
    """Absolute paths, since the tools run in a folder of their own."""
    for source in sources:
        if not Path(source).is_file():
            raise UserError(f"there is no file {source}", "check the paths of the Verilog files")
    return [Path(source).resolve() for source in sources]


def _yosys(part: str, script: str, sources: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{part}.ys").write_text(script)
    arguments = ["-s", f"{part}.ys", *sources]
    tools.find("yosys").run(arguments, log=folder / f"yosys-{part}.log", cwd=folder)
