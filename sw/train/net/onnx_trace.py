"""Following an ONNX graph's one chain of values, to build the same network channels last.

In place of each tensor the tracer holds its `layout`: for every element, that element's index in
our own flattened tensor. Operators that only move values are simply run on the layout, so no
order of axes needs a rule of its own.
"""

import math
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from sw.errors import UserError
from sw.model.stages import Flatten, Pool, Window
from sw.train.net.graph import NEVER_LARGEST, Activation, Affine, Graph, Scale
from sw.train.net.onnx_windows import convolution, refusal, sliding

_ACTIVATIONS: dict[str, Activation] = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "logistic"}
_MOVES = {"Flatten", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Identity"}
_POOLS = {"MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", "ReduceMean", "ReduceMax"}
_SPATIAL = {"Conv", "Pad", *_POOLS}
_ARITHMETIC = {"Add", "Sub", "Mul", "Div"}
_FINAL = {"Softmax", "LogSoftmax"}
_OTHERS = {"Gemm", "MatMul", "BatchNormalization", "Dropout", "Cast"}
OPERATORS = {*_ACTIVATIONS, *_MOVES, *_SPATIAL, *_ARITHMETIC, *_FINAL, *_OTHERS}
_ON_CONSTANTS = {"Constant", "ConstantOfShape", "Concat", "Gather", "Slice", "Expand", "Range"}
_ON_CONSTANTS |= {"Sqrt", "Reciprocal", "Neg", "Equal", "Where", "ReduceProd", "CastLike", "Mod"}
"""What exporters use to work out shapes and weights, and never on samples."""
_FLOATS = {onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE}


def check_operators(model: onnx.ModelProto) -> None:
    """Refuse, all at once, the operators that cannot be converted."""
    constant, foreign = {tensor.name for tensor in model.graph.initializer} | {""}, set()
    for node in model.graph.node:
        allowed = OPERATORS
        if node.op_type == "Shape" or constant.issuperset(node.input):
            constant.update(node.output)
            allowed = OPERATORS | _ON_CONSTANTS | {"Shape"}
        if node.op_type not in allowed or node.domain not in ("", "ai.onnx"):
            foreign.add(node.op_type)
    if foreign:
        raise UserError(
            f"the network uses {', '.join(sorted(foreign))}, which boxgate cannot convert",
            f"build it from {', '.join(sorted(OPERATORS))}",
        )


def trace(model: onnx.ModelProto, source: str, shape: tuple[int, ...]) -> tuple[Graph, bool]:
    """The network for an input of `shape` (batch first), and whether that has channels first."""
    size = math.prod(shape[1:])
    order = np.arange(size)
    tracer = _Tracer(model, source, (size,), order.reshape(shape[1:]), shape[0])
    if not (found := tracer.first_image()):
        return tracer.finish(), False
    # What the first window sees tells how the user's samples are laid out.
    given, channels_first = found
    if channels_first:
        order = np.moveaxis(order.reshape(given), -1, 0)
    tracer = _Tracer(model, source, given, order.reshape(shape[1:]), shape[0])
    return tracer.finish(), channels_first


class _Tracer:
    def __init__(
        self,
        model: onnx.ModelProto,
        source: str,
        given: tuple[int, ...],
        layout: np.ndarray,
        batch: int,
    ) -> None:
        self.graph, self.batch = Graph(given), batch
        self.name, self.layout = source, layout
        self.nodes, self.result = list(model.graph.node), model.graph.output[0].name
        self.opsets = {each.domain: each.version for each in model.opset_import}
        self.constants = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
        self.shapes = {source: (batch, *layout.shape)}
        self.ended = False

    def first_image(self) -> tuple[tuple[int, ...], bool] | None:
        """The shape of the input as its first window sees it, and whether channels come first."""
        while self.nodes and not any(isinstance(node, Affine) for node in self.graph.nodes):
            node = self.nodes[0]
            if node.op_type in _SPATIAL and self.name in node.input and self.layout.ndim in (2, 3):
                if node.op_type == "Pad" or node.op_type.startswith("Reduce"):
                    last = 0 in self._spatial_axes(node)
                    image = np.moveaxis(self.layout, -1, 0) if last else self.layout
                else:
                    image = self.layout
                shape = (1, *image.shape[1:], len(image))[-3:]
                return shape, not _in_order(np.moveaxis(image, 0, -1))
            self._take(self.nodes.pop(0))
        return None

    def finish(self) -> Graph:
        for node in self.nodes:
            self._take(node)
        if self.name != self.result or self.layout.size != max(self.layout.shape, default=1):
            raise UserError(
                f"the network gives an output of shape {self.layout.shape} for each sample",
                "export a classifier, which gives one row of scores",
            )
        self.graph.add(Flatten())
        if not _in_order(self.layout):
            size = self.layout.size
            self.graph.add(Affine(np.eye(size)[self.layout.ravel()], np.zeros(size)))
        self.graph.drop_final_curve()
        return self.graph

    def _take(self, node: NodeProto) -> None:
        kind = node.op_type
        flowing = [name for name in node.input if name and name not in self.constants]
        try:
            if kind == "Shape" and flowing:
                blank = np.broadcast_to(np.int8(0), self.shapes[flowing[0]])
                self.constants[node.output[0]] = self._run(node, {flowing[0]: blank})
            elif not flowing:
                self.constants[node.output[0]] = self._run(node, {})
            elif flowing != [self.name] or (node.input[0] != self.name and kind not in _ARITHMETIC):
                raise refusal(
                    node, "joins or branches the values", "export one plain chain of layers"
                )
            else:
                self._apply(
                    node, kind, {a.name: helper.get_attribute_value(a) for a in node.attribute}
                )
                self.name = node.output[0]
                self.shapes[self.name] = (self.batch, *self.layout.shape)
        except (ValueError, IndexError) as error:
            raise refusal(node, f"does not fit its input: {error}", "export it again") from error

    def _run(self, node: NodeProto, feeds: dict[str, np.ndarray]) -> np.ndarray:
        feeds = {
            name: self.constants[name] for name in node.input if name in self.constants
        } | feeds
        graph = helper.make_graph(
            [node],
            "one node",
            [helper.make_empty_tensor_value_info(name) for name in feeds],
            [helper.make_empty_tensor_value_info(node.output[0])],
        )
        results: Any = ReferenceEvaluator(graph, opsets=self.opsets).run(None, feeds)
        return np.asarray(results[0])

    def _operand(self, node: NodeProto, n: int, default: Any = None) -> Any:
        return self.constants.get(node.input[n], default) if n < len(node.input) else default

    def _apply(self, node: NodeProto, kind: str, options: dict[str, Any]) -> None:
        if kind in _MOVES:
            moved = self._run(node, {self.name: np.stack([self.layout] * self.batch)})
            if len(moved) != self.batch or (moved != moved[0]).any():
                raise refusal(node, "mixes samples", "keep the batch as the first axis")
            self.layout = moved[0]
        elif self.ended:
            raise refusal(node, "follows a softmax", "use a softmax only as the last layer")
        elif kind in _FINAL:
            axis = options.get("axis", -1 if self.opsets.get("", 13) >= 13 else 1)
            if self.shapes[self.name][axis] != self.layout.size or axis == 0:
                raise refusal(node, "is not over the classes", "take it over a sample's scores")
            self.ended = True
        elif kind in _ACTIVATIONS:
            self.graph.activate(_ACTIVATIONS[kind])
        elif kind in _ARITHMETIC:
            self._arithmetic(node)
        elif kind == "BatchNormalization":
            self._normalise(node, options)
        elif kind in ("Gemm", "MatMul"):
            self._multiply(node, options)
        elif kind in _SPATIAL:
            self._slide(node, options)
        elif kind == "Cast" and options["to"] not in _FLOATS:
            raise refusal(node, "leaves floating point", "export the network in 32-bit floats")
        elif kind == "Dropout" and self._operand(node, 2, False):
            raise refusal(node, "is in training mode", "call eval() before exporting")

    def _scale(self, gain: Any, offset: Any) -> None:
        """Apply numbers that broadcast over the ONNX tensor."""
        shape = self.graph.shape
        both = np.empty((2, self.layout.size))
        for ours, theirs in zip(both, (gain, offset), strict=True):
            ours[self.layout.ravel()] = np.broadcast_to(theirs, (1, *self.layout.shape)).ravel()
        by_channel = both.reshape(2, -1, shape[-1])
        if (by_channel != by_channel[:, :1]).any():
            self.graph.add(Flatten())
            self.graph.add(Scale(*both))
        else:
            self.graph.add(Scale(*by_channel[:, 0]))

    def _arithmetic(self, node: NodeProto) -> None:
        first = node.input[0] == self.name
        other = self._operand(node, int(first)).astype(float)
        if node.op_type == "Add":
            self._scale(1, other)
        elif node.op_type == "Sub":
            self._scale(*((1, -other) if first else (-1, other)))
        elif node.op_type == "Mul":
            self._scale(other, 0)
        elif first and other.all():
            self._scale(1 / other, 0)
        else:
            raise refusal(node, "divides by its input or by 0", "divide only by constants")

    def _normalise(self, node: NodeProto, options: dict[str, Any]) -> None:
        if options.get("training_mode"):
            raise refusal(node, "is in training mode", "call eval() before exporting")
        column = (-1, *[1] * (self.layout.ndim - 1))
        scale, bias, mean, variance = (self._operand(node, n).reshape(column) for n in range(1, 5))
        gain = scale / np.sqrt(variance.astype(float) + options.get("epsilon", 1e-5))
        self._scale(gain, bias - mean * gain)

    def _multiply(self, node: NodeProto, options: dict[str, Any]) -> None:
        matrix = self._operand(node, 1).astype(float) * options.get("alpha", 1.0)
        if options.get("transA") or matrix.ndim != 2:
            raise refusal(node, "is not a dense layer", "multiply samples by one matrix")
        theirs = matrix if options.get("transB") else matrix.T
        if self.layout.size == self.layout.shape[-1]:
            self.graph.add(Flatten())
            weights = np.empty_like(theirs)
            weights[:, self.layout.ravel()] = theirs
        elif _in_order(self.layout) and self.layout.shape[-1] == self.graph.shape[-1]:
            weights = theirs
        else:
            raise refusal(node, "works along an axis that is not the channels", "flatten first")
        bias = np.ravel(self._operand(node, 2, 0.0)) * options.get("beta", 1.0)
        self.graph.add(Affine(weights, bias + np.zeros(len(weights))))
        shape = (*self.layout.shape[:-1], len(weights))
        self.layout = np.arange(math.prod(shape)).reshape(shape)

    def _spatial_axes(self, node: NodeProto) -> set[int]:
        """The axes, batch aside, that a Pad widens or a reduction takes away."""
        rank = self.layout.ndim + 1
        if node.op_type == "Pad":
            return {int(axis) - 1 for axis in np.flatnonzero(self._pads(node).any(axis=0))}
        named = [helper.get_attribute_value(a) for a in node.attribute if a.name == "axes"]
        return {
            int(axis) % rank - 1 for axis in self._operand(node, 1, *named[:1] or [range(rank)])
        }

    def _pads(self, node: NodeProto) -> np.ndarray:
        """Before and after each axis."""
        named = [helper.get_attribute_value(a) for a in node.attribute if a.name == "pads"]
        pads = np.zeros((2, self.layout.ndim + 1), np.int64)
        axes = self._operand(node, 3, slice(None))
        pads[:, axes] = np.reshape(named[0] if named else self._operand(node, 1), (2, -1))
        return pads

    def _slide(self, node: NodeProto, options: dict[str, Any]) -> None:
        kind, rank, shape = node.op_type, self.layout.ndim - 1, self.graph.shape
        by_axes = kind == "Pad" or kind.startswith("Reduce")
        axes = self._spatial_axes(node) if by_axes else set(range(1, rank + 1))
        if not axes:
            return
        last = 0 in axes or (by_axes and rank not in axes and _in_order(self.layout))
        image = self.layout if last else np.moveaxis(self.layout, 0, -1)
        spatial = set(range(rank)) if last else set(range(1, rank + 1))
        if (1, *image.shape)[-3:] != shape or rank > 2 or not _in_order(image) or axes - spatial:
            raise refusal(
                node,
                "does not work on the rows and columns of the image or signal before it",
                "use windows of one or two dimensions, before any reshape or dense layer",
            )
        if kind == "Pad":
            self._pad(node, options, sorted(spatial))
        elif kind == "Conv":
            for part in convolution(options, shape, self._operand(node, 1), self._operand(node, 2)):
                self.graph.add(part)
        elif by_axes and axes != spatial:
            raise refusal(node, "pools only one axis", "pool over both rows and columns")
        else:
            self._pool(node, options, shape)
        shape = self.graph.shape[2 - rank :]
        image = np.arange(math.prod(shape)).reshape(shape)
        self.layout = image if last else np.moveaxis(image, -1, 0)
        if kind.startswith("Reduce") and not options.get("keepdims", 1):
            self.layout = self.layout.ravel()

    def _pad(self, node: NodeProto, options: dict[str, Any], axes: list[int]) -> None:
        pads = self._pads(node)[:, 1:][:, axes].T.ravel()
        filled = options.get("value") or np.any(self._operand(node, 2, 0))
        if options.get("mode", b"constant") != b"constant" or filled or pads.min() < 0:
            raise refusal(node, "does not pad with zeros", "use zero padding")
        self.graph.add(Window((1, 1), padding=(0, 0, *pads)[-4:]))  # pyright: ignore

    def _pool(self, node: NodeProto, options: dict[str, Any], shape: tuple[int, ...]) -> None:
        local = node.op_type in ("MaxPool", "AveragePool")
        if local and set(options.get("dilations", [1])) != {1}:
            raise refusal(node, "is dilated", "pool over neighbouring pixels")
        size = options["kernel_shape"] if local else shape[:2]
        window, overhangs = sliding(options if local else {}, size, shape)
        if "Max" in node.op_type:
            self.graph.add(Pool(window.size, window.stride, window.padding, NEVER_LARGEST))
            return
        if overhangs or (any(window.padding) and not options.get("count_include_pad")):
            raise refusal(
                node,
                "averages fewer pixels at the edges",
                "pool without padding, or with count_include_pad=True and ceil_mode=False",
            )
        self.graph.add(Pool(window.size, window.stride, window.padding, kind="sum"))
        self.graph.add(Scale(np.full(shape[-1], 1 / math.prod(size)), np.zeros(shape[-1])))


def _in_order(layout: np.ndarray) -> bool:
    return np.array_equal(layout.ravel(), np.arange(layout.size))
