"""Synthesis with Yosys, held to the cells that the rest of the open flow gets right."""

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
_SCRIPT = """
read_verilog -lib -specify +/xilinx/cells_sim.v
read_verilog -lib +/xilinx/cells_xtra.v
hierarchy -check -top {top}
setattr -mod -set keep_hierarchy 1 {core}
proc

# Yosys merges equal registers unless the cell itself, and not just its wire, is marked.
setattr -set keep 1 w:* a:keep %i %a %ci1:+[Q] t:$dff %i

synth_xilinx -top {top} -flatten -nodsp -nolutram -nosrl -nowidelut -noclkbuf -run prepare:
delete t:$scopeinfo
setundef -zero -params
rename -enumerate -pattern cell__% t:*

# For simulation. Wide wires that many cells drive bit by bit are very slow there.
design -push-copy
splitnets
opt_clean -purge
select {core}
write_verilog -noattr -selected core_netlist.v
select {top}
write_verilog -noattr -selected top_netlist.v
select -clear
design -pop

# For place-and-route: flat, and without the cells that only feed ports left open.
setattr -mod -unset keep_hierarchy {core}
flatten -noscopeinfo
opt_clean
select {top}
write_json -selected netlist.json
"""


def synthesise(sources: Sequence[Path], board: Board, folder: Path, *, core: str = CORE) -> Netlist:
    """Synthesise the module `boxgate_top`, keeping the module `core` whole inside it.

    The result suits every board, as all are of one family. The log is ``folder/yosys.log``.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "synthesis.ys").write_text(_SCRIPT.format(top=TOP, core=module_name(core)))
    arguments = ["-s", "synthesis.ys", *source_paths(sources)]
    tools.find("yosys").run(arguments, log=folder / "yosys.log", cwd=folder)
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
