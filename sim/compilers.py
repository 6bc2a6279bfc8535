"""Compiling Verilog into a simulator. Results are cached by the content of all that went in."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from cocotb_tools import config

from boards import tools
from sim.cells import cell_library
from sw.files import atomic

Source = str | Path
"""Verilog text, or the file that holds it."""

CACHE_BYTES = 1 << 30
_COCOTB_MAIN = config.share_dir / "lib" / "verilator" / "verilator.cpp"
_VERILATOR = """--cc --exe --prefix Vtop -o simulator -Mdir . --timescale 1ns/1ps --no-timing
    -Wno-fatal -Wno-lint -Wno-style -Wno-UNOPTFLAT --x-assign unique --x-initial unique
    --output-split 40000 --output-split-cfuncs 1000 --output-groups 4 --no-decoration
    -CFLAGS -DVL_VALUE_STRING_MAX_WORDS=4096""".split()


class SimulationError(RuntimeError):
    """A simulator or a bench failed. The message ends with what it printed."""


def text_of(source: Source) -> str:
    return source.read_text() if isinstance(source, Path) else source


def execute(command: Sequence[str | Path], folder: Path, **env: str) -> str:
    """Run one of the simulators' programs, and return what it printed."""
    done = subprocess.run(
        command,
        cwd=folder,
        env=tools.simulator_env() | env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise SimulationError(f"{command[0]} ended with {done.returncode}:\n{done.stdout[-6000:]}")
    return done.stdout


def icarus(sources: Sequence[Source], top: str) -> Path:
    """A program for `vvp`. Icarus starts at once, shows X values, and runs slowly."""
    files = _files(sources) | {"options.f": "+timescale+1ns/1ps\n"}

    def make(folder: Path) -> None:
        # Under later standards, Amaranth's combinational outputs stay X.
        flags = ["-g2005", "-f", "options.f", "-s", top, "-o", "simulator"]
        execute([*tools.find("iverilog").command, *flags, "design.v", "-l", "cells.v"], folder)

    return _cached(files, [tools.find("iverilog").version, top], make)


def verilator(
    sources: Sequence[Source],
    top: str,
    *,
    main: Source | None = None,
    optimise: bool = True,
    waves: bool = False,
) -> Path:
    """An executable that cocotb drives, or the C++ in `main` does, through the class `Vtop`.

    Without `optimise` it compiles sooner and runs slower. Only the top module's own signals are
    visible to cocotb, which leaves Verilator free to simplify the rest.
    """
    tool = tools.find("verilator")
    files = _files(sources) | {"main.cpp": text_of(main or _COCOTB_MAIN)}
    flags = [*_VERILATOR, *(["--trace-vcd"] if waves else [])]
    if main is None:
        files["public.vlt"] = f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n'
        flags += ["--vpi", "-LDFLAGS", "-Lcocotb -lcocotbvpi_verilator -Wl,-rpath-link,cocotb"]
    runtime = tools.cache_dir() / "verilated" / _key([tool.version, *flags])

    def make(folder: Path) -> None:
        (folder / "cocotb").symlink_to(config.libs_dir)
        inputs = [name for name in files if name != "cells.v"]
        execute([*tool.command, *flags, "--top-module", top, *inputs, "-v", "cells.v"], folder)
        # Verilator's own library takes longer to compile than most designs, and never changes.
        for compiled in runtime.glob("*.o"):
            shutil.copyfile(compiled, folder / compiled.name)
        settings = [f"OPT_FAST=-O{int(optimise)}", "OPT_GLOBAL=-O1"]
        jobs = f"-j{min(os.cpu_count() or 1, 4)}"
        execute(["make", jobs, "-f", "Vtop.mk", *settings], folder)
        for compiled in folder.glob("verilated*.o"):
            with atomic(runtime / compiled.name) as scratch:
                shutil.copyfile(compiled, scratch)

    return _cached(files, [tool.version, top, str(optimise), *flags], make)


def _files(sources: Sequence[Source]) -> dict[str, str]:
    design = "\n".join(map(text_of, sources))
    return {"design.v": design, "cells.v": cell_library(design)}


def _key(parts: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24]


def _cached(files: dict[str, str], settings: list[str], make: Callable[[Path], None]) -> Path:
    """The file `simulator` that `make` leaves in a folder of `files`."""
    cache = tools.cache_dir() / "simulators"
    result = cache / _key([*settings, *files.values()])
    if not result.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # make can't work in a folder with spaces in its name, and the cache's has none.
        with TemporaryDirectory(dir=cache, prefix="partial-") as name:
            for file, text in files.items():
                Path(name, file).write_text(text)
            make(Path(name))
            with atomic(result) as scratch:
                shutil.copy(Path(name, "simulator"), scratch)
    result.touch()
    _forget_oldest(cache)
    return result


def _forget_oldest(cache: Path) -> None:
    entries = [(entry.stat(), entry) for entry in cache.glob("[0-9a-f]*")]
    total = 0
    for stat, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
        if total > CACHE_BYTES:
            entry.unlink(missing_ok=True)
        total += stat.st_size
