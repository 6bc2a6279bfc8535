"""The one way to run a cocotb bench."""

import os
import pickle
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from cocotb_tools import config
from cocotb_tools.check_results import get_results
from find_libpython import find_libpython

from boards.install import Conda
from sim import compilers
from sim.benches.job import JOB, OUTCOME
from sim.compilers import SimulationError, Source
from sw.files import atomic

Simulator = Literal["auto", "icarus", "verilator"]

# Compiling and running both take time in proportion to a design's size. So Verilator's compiling
# pays after some number of cycles, plus more on a small design, where its fixed cost shows.
_CYCLES_FOR_VERILATOR = 3000
_FIXED_COST = 1e9  # in cycles times characters of Verilog
_CYCLES_FOR_OPTIMISING = 40_000


def run_bench(
    sources: Sequence[Source],
    top: str,
    bench: str,
    job: object = None,
    *,
    tests: int = 1,
    simulator: Simulator = "auto",
    cycles: float = 0,
    seed: int = 0,
    waves: Path | None = None,
) -> Any:
    """Run the cocotb module named `bench` on `top`, and return what it handed back, if anything.

    The bench reaches `job` through `sim.benches.job`. Xilinx cells get their models unasked.
    `cycles`, roughly how long the run is, guides the choice of simulator; `waves` (a VCD file)
    needs Verilator. Raises SimulationError unless exactly `tests` tests ran, and all passed.
    """
    texts = [compilers.text_of(source) for source in sources]
    long = cycles > _CYCLES_FOR_VERILATOR + _FIXED_COST / sum(map(len, texts))
    env = _environment(top, bench, seed)
    if waves or simulator == "verilator" or (simulator == "auto" and long):
        optimise = cycles > _CYCLES_FOR_OPTIMISING
        program = compilers.verilator(texts, top, optimise=optimise, waves=bool(waves))
        # Verilator has no X, so whatever lacks an initial value starts at random.
        command = [program, "+verilator+rand+reset+2", f"+verilator+seed+{seed + 1}"]
        command += ["--trace"] if waves else []
        env |= {"COCOTB_TRUST_INERTIAL_WRITES": "1", "LD_LIBRARY_PATH": _library_path()}
    else:
        command = ["vvp", "-m", config.lib_entry("vpi", "icarus"), compilers.icarus(texts, top)]

    with TemporaryDirectory(prefix="boxgate-") as name:
        folder = Path(name)
        (folder / JOB).write_bytes(pickle.dumps(job))
        log = compilers.execute(command, folder, **env)
        if waves:
            with atomic(waves) as scratch:
                shutil.move(folder / "dump.vcd", scratch)
        results = folder / "results.xml"
        ran, failed = get_results(results) if results.exists() else (0, 0)
        if failed or ran != tests:
            summary = f"{bench} ran {ran} of {tests} tests, and {failed} failed"
            raise SimulationError(f"{summary}:\n{log[-6000:]}")
        outcome = folder / OUTCOME
        return pickle.loads(outcome.read_bytes()) if outcome.exists() else None


def _library_path() -> str:
    return os.pathsep.join(filter(None, [str(config.libs_dir), os.getenv("LD_LIBRARY_PATH")]))


def _environment(top: str, bench: str, seed: int) -> dict[str, str]:
    python, library, path = _embedded_python()
    return {
        "GPI_USERS": f"{library};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": python,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, path)),
        "TOPLEVEL_LANG": "verilog",
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": bench,
        "COCOTB_RANDOM_SEED": str(seed),
        "COCOTB_RESULTS_FILE": "results.xml",
        "COCOTB_REWRITE_ASSERTION_FILES": "",
    }


def _embedded_python() -> tuple[str, str, list[str]]:
    """The program, shared library and module path of the Python that runs inside a simulator.

    Debian's python3 comes without its shared library. Then one of the same version is installed
    with the tools, and imports our packages but its own standard library.
    """
    if library := find_libpython():
        return sys.executable, library, sys.path
    version = sysconfig.get_python_version()
    folder = Conda("python", "a Python for cocotb", (f"python {version}.*",)).install()
    standard = Path(sysconfig.get_path("stdlib"))
    path = [entry for entry in sys.path if Path(entry) not in (standard, standard / "lib-dynload")]
    return str(folder / "bin/python"), str(folder / f"lib/libpython{version}.so"), path
