"""What one CPU core does with the same work: scikit-learn, NumPy and ONNX Runtime."""

from collections.abc import Callable

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from sklearn.svm import SVC

from scripts.markdown import seconds
from sw.model.decisions import Argmax
from sw.model.model import Model
from sw.model.stages import Dense, Distance, Flatten, Pool, Rescale, Window

BATCHES = (64, 256, 1024, 4096)


def best_rate(answer: Callable[[np.ndarray], object], rows: np.ndarray) -> float:
    """Samples a second, at the batch size that suits the peer best."""
    batches = [np.resize(rows, (size, *rows.shape[1:])) for size in BATCHES]
    return max(len(batch) / seconds(lambda batch=batch: answer(batch)) for batch in batches)


def svc(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray) -> dict[str, float]:
    fitted = SVC().fit(X, y)
    accuracy = 100 * float(fitted.score(X_test, y_test))
    return {"rate": best_rate(fitted.predict, X_test), "accuracy": accuracy}


def numpy_kernel_rate(model: Model, codes: np.ndarray) -> float:
    """A float32 RBF model with as many centres and outputs as `model`, in three passes."""
    centres = next(stage for stage in model.stages if isinstance(stage, Distance)).centres
    output = [stage for stage in model.stages if isinstance(stage, Dense)][-1]
    gamma = 1 / (codes.shape[1] * codes.var())
    across, weights = (m.T.astype(np.float32) for m in (2 * gamma * centres, output.weights))
    norms, bias = (
        (gamma * (centres**2).sum(axis=1)).astype(np.float32),
        output.bias.astype(np.float32),
    )

    def answer(x: np.ndarray) -> np.ndarray:
        kernel = x @ across
        kernel -= norms
        kernel -= np.float32(gamma) * np.einsum("ij,ij->i", x, x)[:, None]
        return (np.exp(kernel, out=kernel) @ weights + bias).argmax(axis=1)

    return best_rate(answer, codes.astype(np.float32))


def onnx_runtime(model: Model, codes: np.ndarray) -> dict[str, float]:
    """A float32 network with `model`'s layers and weights."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(_float_network(model), options)
    images = np.ascontiguousarray(codes.transpose(0, 3, 1, 2), np.float32)

    def answer(batch: np.ndarray) -> object:
        return session.run(None, {"0": batch})

    return {
        "rate": best_rate(answer, images),
        "latency_us": 1e6 * seconds(lambda: answer(images[:1])),
    }


def _float_network(model: Model) -> bytes:
    nodes, constants = [], []

    def add(operator: str, *arrays: np.ndarray, **attributes: object) -> None:
        names = [f"constant{len(constants) + n}" for n in range(len(arrays))]
        for name, array in zip(names, arrays, strict=True):
            constants.append(numpy_helper.from_array(array.astype(np.float32), name))
        ends = [str(len(nodes)), *names], [str(len(nodes) + 1)]
        nodes.append(helper.make_node(operator, *ends, **attributes))  # pyright: ignore

    def geometry(stage: Window | Pool) -> dict[str, object]:
        top, bottom, left, right = stage.padding
        return {
            "kernel_shape": stage.size,
            "strides": stage.stride,
            "pads": (top, left, bottom, right),
        }

    for before, stage in zip((None, *model.stages), model.stages, strict=False):
        match before, stage:
            case Window(), Dense():
                kernels = stage.weights.reshape(len(stage.bias), *before.size, -1)
                add("Conv", kernels.transpose(0, 3, 1, 2), stage.bias, **geometry(before))
            case _, Dense():
                add("Gemm", stage.weights.T, stage.bias)
            case Dense(), Rescale():
                add("Relu")
            case _, Pool():
                add("MaxPool" if stage.kind == "max" else "AveragePool", **geometry(stage))
            case _, Flatten():
                add("Flatten")
            case _, Argmax():
                add("ArgMax", axis=1)
    height, width, channels = model.input.shape
    image = helper.make_tensor_value_info("0", TensorProto.FLOAT, [None, channels, height, width])
    label = helper.make_tensor_value_info(str(len(nodes)), TensorProto.INT64, [None, 1])
    graph = helper.make_graph(nodes, "peer", [image], [label], constants)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
