"""The core: a planned model behind AXI4-Stream ports."""

from amaranth import Module, Signal, Value
from amaranth.back import verilog as backend
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.chain import Chain
from hw.counters import counter
from hw.logic import delay
from hw.plan import Plan
from hw.router import Router
from sw.model.ports import tdata_bits


class Core(wiring.Component):
    """`sw.model.ports.Ports` says what each port carries."""

    s_axis_tdata: Signal
    s_axis_tuser: Signal
    s_axis_tlast: Signal
    s_axis_tvalid: Signal
    s_axis_tready: Signal
    m_axis_tdata: Signal
    m_axis_tuser: Signal
    m_axis_tlast: Signal
    m_axis_tvalid: Signal
    m_axis_tready: Signal
    score_tdata: Signal
    score_tvalid: Signal
    framing_error: Signal

    def __init__(self, plan: Plan) -> None:
        self.plan, ports = plan, plan.ports
        super().__init__(
            {
                "s_axis_tdata": In(tdata_bits(ports.samples)),
                "s_axis_tuser": In(1),
                "s_axis_tlast": In(1),
                "s_axis_tvalid": In(1),
                "s_axis_tready": Out(1),
                "m_axis_tdata": Out(tdata_bits(ports.results)),
                "m_axis_tuser": Out(1),
                "m_axis_tlast": Out(1),
                "m_axis_tvalid": Out(1),
                "m_axis_tready": In(1),
                "score_tdata": Out(tdata_bits(ports.scores)),
                "score_tvalid": Out(1),
                "framing_error": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, ports = self.plan, self.plan.ports
        m.submodules.main = main = Chain(plan.main)
        if plan.store:
            m.submodules.gate = gate = Chain(plan.gate)
            m.submodules.router = router = Router(plan.store)
            wiring.connect(m, router.to_gate, gate.i)
            wiring.connect(m, gate.o, router.verdict)
            wiring.connect(m, router.to_main, main.i)
            wiring.connect(m, main.o, router.answer)
            i, o, result = router.i, router.o, Value.cast(router.o.payload)
            m.d.comb += router.outside.eq(self.s_axis_tuser)
            m.d.comb += [self.m_axis_tuser.eq(result[0]), self.m_axis_tdata.eq(result[1:])]
        else:
            i, o = main.i, main.o
            m.d.comb += self.m_axis_tdata.eq(o.payload)

        taken, given = i.valid & i.ready, o.valid & o.ready
        filters = plan.model.labels is None
        m.d.comb += [
            i.payload.eq(delay(m, self.s_axis_tdata)),
            i.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(i.ready),
            self.m_axis_tvalid.eq(o.valid),
            o.ready.eq(self.m_axis_tready),
            self.m_axis_tlast.eq(counter(m, ports.results.beats, given)[1]),
            self.score_tdata.eq(o.payload if filters else main.tap.payload),
            self.score_tvalid.eq(given if filters else main.tap.valid),
        ]
        taken = delay(m, taken, reset=True)
        _, last = counter(m, ports.samples.beats, taken)
        with m.If(taken & (delay(m, self.s_axis_tlast) != last)):
            m.d.sync += self.framing_error.eq(1)
        return m


def verilog(plan: Plan, name: str = "boxgate_core") -> str:
    """The core as Verilog-2005. Every module's name starts with `name`."""
    return backend.convert(Core(plan), name=name, emit_src=False)
