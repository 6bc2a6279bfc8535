"""The commands that answer samples: predict, sim and stream. All three print the same rows."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from boxgate import words
from boxgate.cli import arguments as arg
from boxgate.settings import BuildOptions, build_options
from sw.errors import UserError


def predict(
    model: arg.ModelFile,
    data: arg.Data,
    label: arg.Label = None,
    spreadsheet: arg.Spreadsheet = False,
) -> None:
    """Answer samples with the reference model."""
    from boxgate.api import load
    from boxgate.cli.tally import Tally
    from sw.progress import say

    reference = load(model)
    tally = Tally(reference, data, label)
    tally.print("Predicting", (reference.answer(*batch) for batch in tally.batches()), spreadsheet)
    say(tally.summary())


def sim(
    model: arg.ModelFile,
    data: arg.Data,
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="Where --waves writes. By default, waves.vcd.")
    ] = None,
    waves: Annotated[
        bool, Option("--waves", help="Write the first samples' waveform, as VCD.")
    ] = False,
    wave_samples: Annotated[int, Option(metavar="N", min=1, help="Samples in the waveform.")] = 16,
    board: arg.BoardName = BuildOptions.board,
    optimize: arg.Goal = BuildOptions.optimize,
    rate: arg.Rate = None,
    label: arg.Label = None,
    spreadsheet: arg.Spreadsheet = False,
) -> None:
    """Answer samples with the simulated core, and check them."""
    options = build_options(board=board, optimize=optimize, rate=rate)
    if file and not (waves and file.suffix == ".vcd"):
        raise UserError(f"sim has no use for {file}", "for a waveform, write --waves NAME.vcd")
    from boxgate.api import load
    from boxgate.cli.tally import Tally
    from boxgate.simulation import Simulation
    from sw.data.output import protect_inputs
    from sw.progress import say, step

    waveform = (file or Path("waves.vcd")) if waves else None
    protect_inputs(filter(None, [waveform]), [data])
    reference = load(model)
    tally = Tally(reference, data, label)
    samples = tally.whole()
    if model.is_dir() and options == BuildOptions():
        simulation = Simulation.of_build(model)
    else:
        from boxgate.builder.design import Design, plan_for

        with step("Generating the Verilog"):
            simulation = Design(plan_for(reference, options), options).simulation
    tally.print("Simulating", simulation.answers(samples, waveform, wave_samples), spreadsheet)
    say(f"{tally.summary()}. All scores and answers equal the model's.")
    if run := simulation.longest:
        cycles = words.cycles(run.cycles_per_sample)
        say(f"The core took {cycles} a sample, with a latency of {run.latency_cycles:,} cycles.")
    if waveform:
        say(f"Wrote {waveform}, which GTKWave or Surfer can show.")


def stream(
    folder: arg.BuildFolder,
    data: arg.Data,
    port: Annotated[
        str | None,
        Option(
            "--port",
            metavar="PORT",
            help="A serial port, or virtual. By default, the only board's.",
        ),
    ] = None,
    replay: Annotated[
        bool, Option("--replay", help="Also time the core at full rate, from the board's memory.")
    ] = False,
    label: arg.Label = None,
    spreadsheet: arg.Spreadsheet = False,
) -> None:
    """Answer samples with a board, and check them."""
    from itertools import chain, islice

    from boxgate.cli.tally import Tally
    from sw.host.device import Device
    from sw.host.folder import BuildFolder
    from sw.progress import say, step

    build = BuildFolder.read(folder)
    tally = Tally(build.model, data, label)
    samples = tally.whole() if replay else None
    batches = iter([samples]) if samples else tally.batches()
    first = [] if str(data) == "-" else list(islice(batches, 1))  # bad data is refused at once
    with ExitStack() as stack:
        with step("Connecting"):
            if port == "virtual":
                from sim.virtual import VirtualBoard

                port = stack.enter_context(VirtualBoard(folder)).port
            device = stack.enter_context(Device(folder, port))
        tally.print("Streaming", device.stream(chain(first, batches)), spreadsheet)
        say(f"{tally.summary()}. All answers equal the model's.")
        if samples:
            with step("Replaying"):
                timed = device.replay(samples)
            rate = words.rate(build.report["clock_mhz"] * 1e6 / timed.cycles_per_sample)
            say(
                f"Replay: {timed.samples:,} samples in {timed.cycles:,} cycles, {timed.by_gate:,} "
                f"by the gate. That is {timed.cycles_per_sample:.3f} cycles a sample, so the core "
                f"does {rate} samples/s; the report has {build.report['cycles_per_sample']:.3f}."
            )
            if timed.floor > build.report["cycles_per_sample"]:
                say(f"The replay memory can feed a sample only every {timed.floor} cycles.")
