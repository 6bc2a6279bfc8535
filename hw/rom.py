"""Constant tables, in LUTs or in block RAM, and how any memory is cut into RAMB18E1 tiles."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Value
from amaranth.lib.memory import Memory

from boards.table import Resources
from hw.logic import delay

TILE_WIDTHS = {512: 36, 1024: 18, 2048: 9, 4096: 4, 8192: 2, 16384: 1}
MAX_DEPTH = max(TILE_WIDTHS)
MAX_LUT_DEPTH = 256
"""Two levels of LUTs read this many words; a deeper table would limit the clock."""
ROM_LATENCY = 2


def tile_width(depth: int) -> int:
    return next(width for limit, width in TILE_WIDTHS.items() if depth <= limit)


def tiles(width: int, depth: int) -> list[range]:
    """The bits of a word that each block RAM holds."""
    step = tile_width(depth)
    return [range(start, min(start + step, width)) for start in range(0, width, step)]


def bit_slice(words: Sequence[int], bits: range) -> list[int]:
    return [word >> bits.start & (1 << len(bits)) - 1 for word in words]


def lut_rom(m: Module, words: Sequence[int], width: int, address: Value) -> Value:
    """`words[address]`, in the same cycle."""
    if len(set(words)) == 1:
        return Const(words[0], width)
    memory = Memory(shape=width, depth=len(words), init=words, attrs={"ram_style": "logic"})
    m.submodules += memory
    port = memory.read_port(domain="comb")
    m.d.comb += port.addr.eq(address)
    return Value.cast(port.data)


def lut_rom_luts(width: int, depth: int) -> int:
    sixes = -(-depth // 64)
    return 0 if depth == 1 else width * (sixes + -(-(sixes - 1) // 3))


def block_rom(m: Module, words: Sequence[int], width: int, address: Value) -> Value:
    """`words[address]`, after `ROM_LATENCY` cycles: the block's own, and a register beside it."""
    parts = []
    for bits in tiles(width, len(words)):
        init = bit_slice(words, bits)
        memory = Memory(shape=len(bits), depth=len(init), init=init, attrs={"ram_style": "block"})
        m.submodules += memory
        port = memory.read_port()
        m.d.comb += port.addr.eq(address)
        parts.append(port.data)
    return delay(m, Cat(*parts))


def rom(m: Module, words: Sequence[int], width: int, address: Value) -> Value:
    """`words[address]` modulo `2 ** width`, after `ROM_LATENCY` cycles, from what suits best."""
    words = bit_slice([int(word) for word in words], range(width))
    if len(words) > MAX_LUT_DEPTH:
        return block_rom(m, words, width, address)
    return delay(m, lut_rom(m, words, width, delay(m, address)), init=words[0])


def rom_resources(width: int, depth: int) -> Resources:
    if depth > MAX_LUT_DEPTH:
        return Resources(ff=width, bram18=len(tiles(width, depth)))
    return Resources(lut=lut_rom_luts(width, depth), ff=width + depth.bit_length())
