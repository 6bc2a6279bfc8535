"""Detours for hold times, on a few wires that stand in for nextpnr's chip."""

import itertools
from types import SimpleNamespace

from boards.nextpnr_script import RAM_HOLD_PS, delay, lengthen, route_to

DIRECT = ["LOGIC_OUTS0", "EL1BEG_N3", "IMUX1"]


class Chip:
    """One routed net. Pips are named tile/sink/source, and each takes 150 ps."""

    def __init__(self, route, *others, taken=()):
        self.pips = [pip for path in (route, *others) for pip in self.along(path)]
        self.taken = taken
        self.net = SimpleNamespace(wires={route[0]: SimpleNamespace(pip=None)})
        for pip in self.along(route):
            self.bindPip(pip, self.net, None)

    def along(self, wires):
        return [f"X0Y0/{sink}/{source}" for source, sink in itertools.pairwise(wires)]

    def getPipDelay(self, pip):
        return SimpleNamespace(maxDelay=lambda: 150)

    def getPipDstWire(self, pip):
        return pip.split("/")[1]

    def getPipSrcWire(self, pip):
        return pip.split("/")[2]

    def getPipsUphill(self, wire):
        return [pip for pip in self.pips if self.getPipDstWire(pip) == wire]

    def checkWireAvail(self, wire):
        return wire not in self.net.wires and wire not in self.taken

    def unbindWire(self, wire):
        del self.net.wires[wire]

    def bindPip(self, pip, net, strength):
        assert self.checkWireAvail(self.getPipDstWire(pip))
        net.wires[self.getPipDstWire(pip)] = SimpleNamespace(pip=pip)

    def mended(self):
        changes = lengthen(self, self.net, "IMUX1", None)
        return changes, delay(self, route_to(self, self.net, "IMUX1"))


def test_a_quick_route_takes_a_detour_at_its_end():
    changes, ps = Chip(DIRECT, ["EL1BEG_N3", "BYP_ALT0", "IMUX1"]).mended()
    assert ps >= RAM_HOLD_PS
    assert changes == {
        "X0Y0/IMUX1/EL1BEG_N3": False,
        "X0Y0/IMUX1/BYP_ALT0": True,
        "X0Y0/BYP_ALT0/EL1BEG_N3": True,
    }


def test_the_detour_comes_earlier_where_the_last_wires_are_taken():
    late, early = ["EL1BEG_N3", "BYP_ALT0", "IMUX1"], ["LOGIC_OUTS0", "NL1BEG_N3", "EL1BEG_N3"]
    changes, ps = Chip(DIRECT, late, early, taken=["BYP_ALT0"]).mended()
    assert ps >= RAM_HOLD_PS
    assert changes["X0Y0/EL1BEG_N3/LOGIC_OUTS0"] is False


def test_a_detour_never_feeds_a_wire_from_itself():
    assert Chip(DIRECT, ["IMUX1", "FAN_ALT0", "EL1BEG_N3"]).mended() == ({}, 300)


def test_a_slow_route_is_left_alone():
    route = ["LOGIC_OUTS0", "NN2BEG0", "EL1BEG0", "IMUX1"]
    assert Chip(route, ["EL1BEG0", "BYP_ALT0", "IMUX1"]).mended() == ({}, 450)
