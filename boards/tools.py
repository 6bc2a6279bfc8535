"""Finding and running the outside tools: the user's own where named, else ours from the cache."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile

from boards.install import Bundle, Conda, Debian, cache_dir
from boards.table import Board
from sw.errors import UserError

__all__ = [
    "Status",
    "Tool",
    "ToolError",
    "cache_dir",
    "cell_models",
    "chip_database",
    "find",
    "is_present",
    "simulator_env",
    "status",
    "xray_database",
]

_EDA = Conda(
    "eda", "Yosys and the simulators", ("yosys 0.69.*", "verilator 5.052.*", "iverilog 13.*")
)
_XILINX = Debian(
    "xilinx",
    "nextpnr and Project X-Ray",
    ("nextpnr-himbaechel-xilinx", "prjxray", "prjxray-database"),
)
_LOADER = Debian("loader", "openFPGALoader and its libraries", ("openfpgaloader",))


@dataclass(frozen=True)
class _Program:
    file: str
    bundle: Bundle | None
    version_flag: str | None
    from_path: bool = False
    """Whether one on PATH will do. The flow's repairs are made for certain versions of the rest."""


_PROGRAMS = {
    "yosys": _Program("yosys", _EDA, "-V"),
    "verilator": _Program("verilator", _EDA, "--version"),
    "iverilog": _Program("iverilog", _EDA, "-V"),
    "nextpnr": _Program("nextpnr-himbaechel-xilinx", _XILINX, "--version"),
    "xc7frames2bit": _Program("xc7frames2bit", _XILINX, None),
    "bitread": _Program("bitread", _XILINX, None),
    "openFPGALoader": _Program("openFPGALoader", _LOADER, "--Version", from_path=True),
    "vivado": _Program("vivado", None, "-version", from_path=True),
}


class ToolError(UserError):
    """A tool ended with an error. `output` is all that it printed, `status` its exit status."""

    output = ""
    status = 1


@dataclass(frozen=True)
class Tool:
    """A program that is ready to run."""

    name: str
    command: list[str]
    extra_env: dict[str, str] = field(default_factory=dict)

    @property
    def env(self) -> dict[str, str]:
        """The whole environment to run it in."""
        return {**os.environ, **self.extra_env}

    @cached_property
    def version(self) -> str:
        """Such as ``0.69``, or ``unversioned`` for a program that cannot say."""
        flag = _PROGRAMS[self.name].version_flag
        found = re.search(r"\d+\.\d[\w.+-]*", self.run([flag])) if flag else None
        return found[0] if found else "unversioned"

    def run(
        self, args: Sequence[str | Path], log: Path | None = None, cwd: Path | None = None
    ) -> str:
        """Run to the end and return all that it printed, which goes to `log` as it comes."""
        command = [*self.command, *map(str, args)]
        with log.open("w+b") if log else TemporaryFile() as output:
            code = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=cwd,
                env=self.env,
            ).returncode
            output.seek(0)
            text = output.read().decode(errors="replace")
        if code:
            lines = text.strip().splitlines()
            causes = [line for line in lines if "ERROR" in line][:3] or lines[-3:]
            error = ToolError(
                "\n".join([f"{self.name} failed with status {code}:", *causes]),
                f"its whole output is in {log}" if log else f"it ran as: {shlex.join(command)}",
            )
            error.output, error.status = text, code
            raise error
        return text


@dataclass(frozen=True)
class Status:
    """What `find` would use for a tool. `path` and `version` are None if it is not there."""

    name: str
    variable: str
    path: str | None
    version: str | None
    note: str


def find(name: str) -> Tool:
    """The tool of that name, installed first if need be. ``BOXGATE_<NAME>`` names another."""
    program = _PROGRAMS[name]
    if own := _own(name):
        return Tool(name, [own])
    if program.bundle is None:
        raise UserError(
            f"{program.file} is not on PATH", f"install it, or set {_variable(name)} to its path"
        )
    program.bundle.install()
    return Tool(name, *program.bundle.command(program.file))


def is_present(name: str) -> bool:
    """Whether `find` has the tool without installing anything."""
    bundle = _PROGRAMS[name].bundle
    return bool(_own(name) or (bundle and bundle.folder.is_dir()))


def status() -> list[Status]:
    """Every tool's state. Installs nothing."""
    return [_status(name) for name in _PROGRAMS]


def simulator_env() -> dict[str, str]:
    """The whole environment for cocotb's runner, Icarus, Verilator and the make that it calls."""
    tools = sorted(("verilator", "iverilog"), key=lambda name: _own(name) is None)
    folders = dict.fromkeys(str(Path(find(name).command[0]).parent) for name in tools)
    python = shlex.quote(sys.executable).replace(" ", "\\ ")
    env = {
        **os.environ,
        "PATH": os.pathsep.join([*folders, *os.get_exec_path()]),
        "MAKEFLAGS": f"PYTHON3={python}",
    }
    if not _own("verilator"):
        env.pop("VERILATOR_ROOT", None)  # it would point ours at another version's files
    return env


def cell_models() -> Path:
    """Yosys's simulation models of the Xilinx cells."""
    folder = Path(find("yosys").command[0]).resolve().parent
    for share in (folder.parent / "share/yosys", folder / "share"):  # installed, or built in place
        if (models := share / "xilinx/cells_sim.v").is_file():
            return models
    raise UserError(
        f"the Yosys in {folder} has no share/yosys/xilinx/cells_sim.v beside it",
        "set BOXGATE_YOSYS to a complete installation, or unset it",
    )


def chip_database(board: Board) -> Path:
    """nextpnr's description of the board's die."""
    return _data("chipdb", "usr/share/nextpnr/himbaechel/xilinx", f"chipdb-{board.die}.bin")


def xray_database(board: Board) -> Path:
    """Project X-Ray's folder for the board's family."""
    return _data("prjxray_db", "usr/share/prjxray/database", board.family)


def _variable(name: str) -> str:
    return f"BOXGATE_{name.upper()}"


def _own(name: str) -> str | None:
    program, variable = _PROGRAMS[name], _variable(name)
    if not (named := os.environ.get(variable)):
        return shutil.which(program.file) if program.from_path else None
    if not (path := shutil.which(os.path.expanduser(named))):
        raise UserError(
            f"{variable} is {named!r}, which is not a program",
            f"set it to the path of {program.file}, or unset it",
        )
    return os.path.abspath(path)


def _data(name: str, bundled: str, entry: str) -> Path:
    variable = _variable(name)
    folder = Path(os.environ.get(variable) or _XILINX.install() / bundled).expanduser().resolve()
    if not (folder / entry).exists():
        raise UserError(f"{folder} has no {entry}", f"set {variable} to a folder that has it")
    return folder / entry


def _status(name: str) -> Status:
    bundle, variable = _PROGRAMS[name].bundle, _variable(name)
    try:
        if not is_present(name):
            note = "installs itself on first use" if bundle else "not found"
            return Status(name, variable, None, None, note)
        tool = find(name)
        return Status(
            name, variable, tool.command[-1], tool.version, "yours" if _own(name) else "cached"
        )
    except UserError as error:
        return Status(name, variable, None, None, error.message)
