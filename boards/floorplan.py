"""Where each DSP goes. nextpnr does not time DSPs, so its placer would scatter them."""

import re
from collections import defaultdict
from itertools import accumulate

from boards.device import Device
from boards.netlist import Cell, Netlist
from boards.table import NoRoom

CASCADES = {
    "ACIN": "ACOUT",
    "BCIN": "BCOUT",
    "PCIN": "PCOUT",
    "CARRYCASCIN": "CARRYCASCOUT",
    "MULTSIGNIN": "MULTSIGNOUT",
}


def floorplan(netlist: Netlist, device: Device) -> dict[str, str]:
    """A site for each DSP, in data-flow order: up one column and down the next.

    A cascade only runs upwards, so on the way down the chains descend and each still points up.
    """
    ordered = chains(netlist.of_type("DSP48E1"))
    if not ordered:
        return {}
    columns = dsp_columns(device)
    for count in range(1, len(columns) + 1):
        if shares := _share_out(ordered, [len(column) for column in columns[:count]]):
            break
    else:
        raise NoRoom(
            f"the design's DSP cascades, the longest of {max(map(len, ordered))}, do not fit "
            f"the {len(columns)} columns of the {device.board.title}"
        )

    heights = [sum(map(len, share)) for share in shares]
    spare = min(len(column) - height for column, height in zip(columns, heights, strict=False))
    sites: dict[str, str] = {}
    for number, (share, column) in enumerate(zip(shares, columns, strict=False)):
        upwards = [cell for chain in (share[::-1] if number % 2 else share) for cell in chain]
        start = min(spare // 2 + max(heights) - len(upwards), len(column) - len(upwards))
        sites |= {cell.name: site for cell, site in zip(upwards, column[start:], strict=False)}
    return sites


def dsp_columns(device: Device) -> list[list[str]]:
    """nextpnr's names for the DSP sites of each column, bottom first. Tallest columns first."""
    columns: dict[int, list[str]] = defaultdict(list)
    tiles = [tile for tile in device.tiles.values() if tile["type"] in ("DSP_L", "DSP_R")]
    for tile in sorted(tiles, key=lambda tile: (tile["grid_x"], -tile["grid_y"])):
        x, y = tile["grid_x"], tile["grid_y"]
        columns[x] += [f"X{x}Y{y}/DSP48_X0Y{half}.DSP48E1" for half in (0, 1)]
    return sorted(columns.values(), key=len, reverse=True)


def chains(dsps: list[Cell]) -> list[list[Cell]]:
    """The cascades, each from its first DSP, block by block in `boxgate_order`."""
    source = {
        bit: cell.name
        for cell in dsps
        for port in CASCADES.values()
        for bit in cell.connections.get(port, [])
    }
    follower = {
        source[bit]: cell
        for cell in dsps
        for port in CASCADES
        for bit in cell.connections.get(port, [])
        if bit in source
    }
    followers = {cell.name for cell in follower.values()}
    found = []
    for cell in _in_order(dsps):
        if cell.name not in followers:
            found.append([cell])
            while (last := found[-1][-1].name) in follower:
                found[-1].append(follower[last])
    return found


def _in_order(dsps: list[Cell], depth: int = 0) -> list[Cell]:
    """A block is the highest module whose DSPs all differ in `boxgate_order`."""
    by_order = {int(cell.attributes.get("boxgate_order", "0"), 2): cell for cell in dsps}
    if len(by_order) == len(dsps):
        return [by_order[order] for order in sorted(by_order)]
    modules: dict[str, list[Cell]] = defaultdict(list)
    for cell in dsps:
        modules[".".join(cell.name.split(".")[: depth + 1])].append(cell)
    names = sorted(modules, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))
    return [cell for name in names for cell in _in_order(modules[name], depth + 1)]


def _share_out(ordered: list[list[Cell]], room: list[int]) -> list[list[list[Cell]]] | None:
    """Cut the chains into a run for each column, with the tallest run as short as it can be."""
    for height in range(1, max(room) + 1):
        shares, rest = [], ordered
        for limit in room:
            taken = sum(total <= min(height, limit) for total in accumulate(map(len, rest)))
            shares.append(rest[:taken])
            rest = rest[taken:]
        if not rest:
            return shares
    return None
