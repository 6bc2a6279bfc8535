"""Simulating a board's top, RTL or netlist, through its UART pins."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sim.benches.link import Visit
from sim.compilers import SimulationError, Source
from sim.harness import Simulator, run_bench
from sim.scripted import scripted_core
from sw.data.encoder import Encoded
from sw.errors import UserError
from sw.host.client import Client, Line
from sw.host.device import checked
from sw.host.layout import Layout
from sw.host.protocol import BITS_A_BYTE
from sw.model.model import Model
from sw.model.ports import Ports
from sw.model.vectors import check_vectors

_FRAMING_BITS = 2500
"""Bit times for a greeting, two headers, and the wait that gathers results."""
_SAMPLE_BITS = 1000
"""What a brief check may send, if that is more than one sample."""
_LEDS = 0b0111
_LOCKED_WITH_TRAFFIC = 0b0011


def run_top(
    sources: Sequence[Source], visit: Visit, *, bits: float, simulator: Simulator = "auto"
) -> tuple[Any, int]:
    """What `visit.talk` returned, and the LEDs at the end. `bits` is roughly how long it takes."""
    cycles = bits * visit.cycles_a_bit
    return run_bench(
        sources, "boxgate_top", "sim.benches.link", visit, simulator=simulator, cycles=cycles
    )


def check_top(
    top: Source, model: Model, ports: Ports, clock_mhz: float, baud: int, build_id: bytes
) -> list[str]:
    """Open the link and stream a few check vectors, as the driver would. Lists what went wrong.

    A scripted core stands in for the real one, and checks each beat that reaches its ports.
    """
    layout = Layout(ports)
    count = max(_SAMPLE_BITS // layout.sample_bits, 1)
    vectors = Encoded(*(part[:count] for part in check_vectors(model, small=True)))
    payload = len(vectors.codes) * (layout.sample_bits / 8 + layout.result_bytes)
    bits = _FRAMING_BITS + 1.1 * payload * BITS_A_BYTE
    cycles_a_bit = clock_mhz * 1e6 / baud
    sources = [top, scripted_core(ports, vectors, model.answer(*vectors))]
    visit = Visit(
        talk=partial(_stream, model, layout, build_id, baud, vectors),
        cycles_a_bit=cycles_a_bit,
        baud=baud,
        patience=2 * bits + 2 * count * ports.samples.beats,
    )
    try:
        faults, leds = run_top(sources, visit, bits=bits)
    except SimulationError as error:
        return [f"the top's simulation failed: {error}"]
    if not faults and leds & _LEDS != _LOCKED_WITH_TRAFFIC:
        return [f"the LEDs show {leds:04b}, which is not lock and traffic without an error"]
    return faults


def _stream(
    model: Model, layout: Layout, build_id: bytes, baud: int, vectors: Encoded, line: Line
) -> list[str]:
    try:
        list(checked(Client(line, layout, build_id, baud), model, [vectors]))
    except UserError as error:
        return [f"through the UART, {error.message}"]
    return []
