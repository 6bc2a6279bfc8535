"""A network's shape, from the text of `--layers`."""

import re
from dataclasses import dataclass, replace

from sw.errors import UserError
from sw.model.stages import Pool, Sliding, Window
from sw.model.tensor import Tensor

MAX_WEIGHTS = 4_000_000
MAX_LAYERS = 32

_WORD = re.compile(
    r"(?P<dense>N)"
    r"|conv(?P<channels>N)(k(?P<kernel>PAIR))?(s(?P<step>PAIR))?(?P<valid>v)?"
    r"|(?P<pool>pool|avg)(?P<size>PAIR)?(s(?P<stride>PAIR))?"
    r"|global(?P<whole>pool|avg)".replace("PAIR", "N(xN)?").replace("N", "[1-9][0-9]{0,8}")
)
_GRAMMAR = (
    "write layers such as conv8,pool,conv16k5s2,avg3,64: a number is a dense layer, k gives a "
    "kernel's size and s a stride"
)


@dataclass(frozen=True, kw_only=True)
class Layer:
    """A convolution, or a dense layer if it has no `window`, and the pools that follow it."""

    given: tuple[int, ...]
    """The shape that it takes in."""
    outputs: int
    places: int = 1
    """How many times a sample it is applied."""
    window: Window | None = None
    pools: tuple[Pool, ...] = ()
    copies: int = 1
    """How many times hardware unrolls it into adders; 0 if it runs on the MAC array."""

    @property
    def positions(self) -> int:
        """How many of a sum's inputs come from each channel."""
        if self.window:
            return self.window.size[0] * self.window.size[1]
        return _blank(self.given).positions

    @property
    def inputs(self) -> int:
        return self.positions * self.given[-1]


@dataclass(frozen=True)
class Shape:
    """Pools on the input, then layers. All but the last layer end in a ReLU."""

    pools: tuple[Pool, ...]
    layers: tuple[Layer, ...]

    @property
    def macs(self) -> int:
        return sum(layer.places * layer.inputs * layer.outputs for layer in self.layers)

    @property
    def widest(self) -> int:
        """The most values that a layer takes or gives for one sample."""
        return max(layer.places * max(layer.inputs, layer.outputs) for layer in self.layers)

    def on_array(self) -> Shape:
        return Shape(self.pools, tuple(replace(layer, copies=0) for layer in self.layers))


def classifier_shape(text: str, given: tuple[int, ...], classes: int) -> Shape:
    """The layers of `text`, then one that scores. Two classes need only one score."""
    shape = _parse(f"{text},{classes if classes > 2 else 1}", given)
    if not shape.layers[0].window:
        return shape
    # An image's convolutions work at every pixel, two at once in the first. Its dense layers
    # work once, so they have time to share the array.
    layers = [replace(layer, copies=int(bool(layer.window))) for layer in shape.layers]
    return Shape(shape.pools, (replace(layers[0], copies=2), *layers[1:]))


def filter_shape(text: str, given: tuple[int, ...], target: tuple[int, ...]) -> Shape:
    """The layers of `text`, then one that mixes their channels into the target's."""
    if any(word.isdigit() for word in _words(text)):
        raise UserError(
            f"a filter cannot have a dense layer, as in {text}",
            "use convolutions, such as conv8k15,conv8k7",
        )
    shape = _parse(f"{text},conv{target[-1]}k1", given)
    if (length := shape.layers[-1].given[1]) != target[1]:
        raise UserError(
            f"the layers turn {given[1]} steps into {length}, and a target has {target[1]}",
            "give targets as long as the signals, or strides in --layers that shorten them alike",
        )
    return shape


def default_cnn(given: tuple[int, ...]) -> str:
    """Convolve and pool until about 50 positions are left for the dense layers."""
    height, width, _ = given
    words: list[str] = []
    while not words or height * width > 64:
        channels = 24 if words else 12
        words.append(f"conv{channels}" if min(given[:2]) > 1 else f"conv{channels}k7")
        if height * width > 16:
            size = (min(height, 2), min(width, 4 if height == 1 else 2))
            words.append("pool{}x{}".format(*size))
            height, width = height // size[0], width // size[1]
    return ",".join([*words, "48"])


def _blank(shape: tuple[int, ...]) -> Tensor:
    return Tensor(shape, 0, 0)  # pyright: ignore[reportArgumentType]


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _parse(text: str, given: tuple[int, ...]) -> Shape:
    if len(words := _words(text)) > MAX_LAYERS:
        raise UserError(f"a network may have {MAX_LAYERS} layers at most", "use fewer --layers")
    pools: list[Pool] = []
    layers: list[Layer] = []
    for word in words:
        if not (match := _WORD.fullmatch(word)):
            raise UserError(f"--layers has {word!r}, which is not a layer", _GRAMMAR)
        if match["dense"]:
            layers.append(Layer(given=given, outputs=int(word)))
            given = (int(word),)
            continue
        sliding = _sliding(match, given)
        try:
            rows, columns = sliding.grid(_blank(given))
        except ValueError as error:
            raise UserError(
                f"at {word} in --layers, {error}", "use fewer pools, or smaller kernels and strides"
            ) from None
        outputs = int(match["channels"] or given[-1])
        if isinstance(sliding, Window):
            layers.append(
                Layer(given=given, outputs=outputs, places=rows * columns, window=sliding)
            )
        elif isinstance(sliding, Pool) and layers:
            layers[-1] = replace(layers[-1], pools=(*layers[-1].pools, sliding))
        elif isinstance(sliding, Pool):
            pools.append(sliding)
        given = (rows, columns, outputs)
    if (weights := sum(layer.inputs * layer.outputs for layer in layers)) > MAX_WEIGHTS:
        raise UserError(
            f"the network has {weights:,} weights, and the limit is {MAX_WEIGHTS:,}",
            "make --layers narrower, or pool more before the first dense layer",
        )
    return Shape(tuple(pools), tuple(layers))


def _sliding(match: re.Match[str], given: tuple[int, ...]) -> Sliding:
    if len(given) != 3:
        raise UserError(
            f"{match[0]} in --layers needs an image or a signal, and gets a row of {given[0]}",
            "pass --model cnn, and put convolutions and pools before the dense layers",
        )

    def pair(text: str) -> tuple[int, int]:
        """`3x5` as written; `3` along each axis that is longer than one pixel."""
        rows, _, columns = text.partition("x")
        if columns:
            return int(rows), int(columns)
        return int(rows) if given[0] > 1 else 1, int(rows) if given[1] > 1 else 1

    if match["channels"]:
        rows, columns = pair(match["kernel"] or "3")
        same = ((rows - 1) // 2, rows // 2, (columns - 1) // 2, columns // 2)
        padding = (0, 0, 0, 0) if match["valid"] else same
        return Window((rows, columns), pair(match["step"] or "1"), padding)
    size = (given[0], given[1]) if match["whole"] else pair(match["size"] or "2")
    stride = pair(match["stride"]) if match["stride"] else size
    return Pool(size, stride, kind="max" if "pool" in match[0] else "sum")
