"""Answering a user's samples with the simulated core."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sim.compilers import Source
from sim.core import Run, check_core
from sim.stream import PATIENCE
from sw.data.encoder import Encoded
from sw.errors import UserError
from sw.host.folder import REBUILD, BuildFolder
from sw.model.model import Answers, Model
from sw.model.ports import Ports

_VALUES_A_RUN = 1 << 21


@dataclass
class Simulation:
    """A core's Verilog, and how long its plan says that it takes."""

    verilog: Source
    module: str
    model: Model
    ports: Ports
    main_cycles: int
    latency_cycles: int
    longest: Run | None = None

    @classmethod
    def of_build(cls, folder: Path) -> Simulation:
        build, core = BuildFolder.read(folder), folder / "core.v"
        if not core.is_file():
            raise UserError(f"there is no {core}", REBUILD)
        cycles = (build.report["plan"][key] for key in ("main_cycles", "latency_cycles"))
        return cls(core, build.report["module"], build.model, build.ports, *cycles)

    def cycles(self, samples: Encoded) -> int:
        """About how long these samples take."""
        misses = int((~self.model.answer(*samples).by_gate).sum())
        return max(misses * self.main_cycles, len(samples.codes) * self.ports.samples.beats)

    def check(
        self, samples: Encoded, cycles: int, *, unrest: float = 0.0, waves: Path | None = None
    ) -> tuple[Run, list[str]]:
        """One run, and its faults. Runs with the same `cycles` share a compiled simulator.

        `unrest` is the share of cycles in which the input idles, and in which the output stalls.
        """
        return check_core(
            self.verilog,
            self.model,
            self.ports,
            *samples,
            top=self.module,
            idle=unrest,
            stall=unrest,
            waves=waves,
            cycles=cycles,
            patience=PATIENCE + 4 * (self.latency_cycles + self.main_cycles),
        )

    def answers(self, samples: Encoded, waves: Path | None, traced: int) -> Iterator[Answers]:
        """The core's answers, until a run has a fault. The first `traced` go into `waves`."""
        count, cycles = len(samples.codes), self.cycles(samples)
        stride = max(_VALUES_A_RUN // self.model.input.size, 1)
        starts = sorted({0, *range(traced if waves else 0, count, stride)})
        for start, end in zip(starts, [*starts[1:], count], strict=True):
            part = Encoded(samples.codes[start:end], samples.outside[start:end])
            traces = waves if start == 0 else None
            run, faults = self.check(part, 0 if traces else cycles, waves=traces)
            yield Answers(run.values, run.by_gate)
            if faults:
                where = f"counting samples from 0 at row {start + 1:,}"
                raise UserError(
                    "\n  ".join([f"the core differs from the model ({where}):", *faults]),
                    "if its Verilog was edited, build again; if not, please report this fault",
                )
            if self.longest is None or len(run.values) > len(self.longest.values):
                self.longest = run
