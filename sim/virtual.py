"""The virtual board: a build's own Verilog under Verilator, behind a pseudo-terminal."""

import os
import subprocess
from pathlib import Path
from typing import Self

from boards import tools
from sim import compilers
from sw.errors import UserError
from sw.host.folder import REBUILD
from sw.host.protocol import CYCLES_MACRO
from sw.progress import step

CYCLES_A_BIT = 2
"""The shortest bit that the UART can follow. At its real length, waiting would be all the work."""


class VirtualBoard:
    """Serves `port` from entering until leaving. It uses no processor time while it is idle."""

    def __init__(self, build_dir: str | os.PathLike[str]) -> None:
        try:
            self._sources = [Path(build_dir, name).read_text() for name in ("top.v", "core.v")]
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}", REBUILD) from error

    def __enter__(self) -> Self:
        import tty  # Unix only

        sources = [f"`define {CYCLES_MACRO} {CYCLES_A_BIT}", *self._sources]
        main = f"#define CYCLES {CYCLES_A_BIT}\n{Path(__file__).with_suffix('.cpp').read_text()}"
        with step("Compiling the virtual board"):
            program = compilers.verilator(sources, "boxgate_top", main=main)
        # The terminal stays open here, so that hosts may come and go. When this process ends,
        # however it ends, the simulator sees the line drop and follows.
        line, self._terminal = os.openpty()
        tty.setraw(self._terminal)
        os.set_blocking(line, False)
        self.port = os.ttyname(self._terminal)
        self._process = subprocess.Popen(
            [program], stdin=line, stdout=line, env=tools.simulator_env(), start_new_session=True
        )
        os.close(line)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)

    def wait(self) -> None:
        """Serve until interrupted."""
        raise compilers.SimulationError(f"the virtual board ended with {self._process.wait()}")
