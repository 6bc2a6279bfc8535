"""ONNX's convolutions and pools as windows. A signal is an image of one row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto

from sw.errors import UserError
from sw.model.stages import Window
from sw.train.net.graph import Affine


def refusal(node: NodeProto, cause: str, cure: str) -> UserError:
    return UserError(f"the network's {node.op_type} {node.name or node.output[0]!r} {cause}", cure)


def sliding(
    options: dict[str, Any], kernel: Sequence[int], shape: tuple[int, ...]
) -> tuple[Window, bool]:
    """The window that a node's options describe, and whether `ceil_mode` had to pad it further."""
    size, stride = _pair(kernel, 1), _pair(options.get("strides", []), 1)
    before, after = (_pair(pads, 0) for pads in np.reshape(options.get("pads", []), (2, -1)))
    length = np.array(shape[:2])
    if (mode := options.get("auto_pad", b"NOTSET")).startswith(b"SAME"):
        total = np.maximum((length - 1) // stride * stride + size - length, 0)
        before = (total + (mode == b"SAME_LOWER")) // 2
        after = total - before
    extra = np.zeros(2, np.int64)
    if options.get("ceil_mode"):
        extra = -(length + before + after - size) % stride
        # A last window that would start beyond the image is left out.
        extra *= after + extra < size
    padding = np.transpose([before, after + extra]).ravel()
    return Window(tuple(size), tuple(stride), tuple(padding)), bool(extra.any())  # pyright: ignore


def convolution(
    options: dict[str, Any], shape: tuple[int, ...], kernel: np.ndarray, bias: np.ndarray | None
) -> tuple[Window, Affine]:
    """Groups and dilation become weights of zero."""
    outputs, inputs = kernel.shape[:2]
    size, gaps = _pair(kernel.shape[2:], 1), _pair(options.get("dilations", []), 1)
    weights = np.zeros((outputs, *((size - 1) * gaps + 1), shape[-1]))
    kernel = np.moveaxis(kernel.reshape(outputs, inputs, *size), 1, -1)
    for group, rows in enumerate(np.split(np.arange(outputs), options.get("group", 1))):
        channels = slice(group * inputs, (group + 1) * inputs)
        weights[rows, :: gaps[0], :: gaps[1], channels] = kernel[rows]
    bias = np.zeros(outputs) if bias is None else bias.astype(float)
    window, _ = sliding(options, weights.shape[1:3], shape)
    return window, Affine(weights.reshape(outputs, -1), bias)


def _pair(values: Any, default: int) -> np.ndarray:
    return np.array([default, default, *values][-2:], np.int64)
