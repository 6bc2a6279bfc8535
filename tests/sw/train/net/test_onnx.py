from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from sklearn.datasets import load_digits

from sw.errors import UserError
from sw.train.convert import convert
from sw.train.net.onnx_import import read_onnx

HERE = Path(__file__).parent


class Chain:
    """Builds an ONNX file one node at a time."""

    def __init__(self, shape, batch="rows"):
        self.shape, self.batch, self.nodes, self.tensors = shape, batch, [], []
        self.name, self.rng = "x", np.random.default_rng(0)

    def add(self, kind, *constants, **options):
        names = [f"c{len(self.tensors) + n}" for n in range(len(constants))]
        self.tensors += map(numpy_helper.from_array, map(np.asarray, constants), names, strict=True)
        result = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, [self.name, *names], [result], **options))
        self.name = result
        return self

    def random(self, *shape):
        return self.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)

    def batch_norm(self, channels):
        numbers = [self.random(channels) for _ in range(4)]
        return self.add("BatchNormalization", *numbers[:3], np.abs(numbers[3]) + 0.5)

    def head(self, classes=4):
        """Flatten, then scores centred so that every class comes up."""
        self.add("Flatten")
        flat = oracle(self.model().SerializeToString(), self.samples(50))
        weights = self.random(classes, flat.shape[1])
        return self.add("Gemm", weights, -weights @ flat.mean(axis=0), transB=1)

    def samples(self, count):
        return self.rng.normal(size=(count, *self.shape)).astype(np.float32)

    def model(self):
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [self.batch, *self.shape])
        y = helper.make_tensor_value_info(self.name, TensorProto.FLOAT, [None, None])
        graph = helper.make_graph(self.nodes, "test", [x], [y], self.tensors)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)

    def save(self, folder):
        (folder / "net.onnx").write_bytes(self.model().SerializeToString())
        return folder / "net.onnx"


def oracle(source, X):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(source, options).run(None, {"x": X})[0]


def check(chain, folder, logits=True):
    """The float graph gives ONNX Runtime's scores, and the integers its answers on other rows."""
    path, X = chain.save(folder), chain.samples(1000)
    wanted, source = oracle(path, X), read_onnx(path, X)
    if logits:
        np.testing.assert_allclose(source.graph(source.arranged(X)), wanted, atol=1e-4)
    answers = wanted.argmax(axis=1) if wanted.shape[1] > 1 else wanted[:, 0] > 0.5
    assert len(set(answers)) > 1
    assert np.mean(source.predict(X) == answers) >= 0.999
    assert np.mean(convert(path, X[:400]).predict(X[400:]) == answers[400:]) >= 0.99


@pytest.mark.parametrize("name", ["torch_dynamo", "torch_script"])
def test_a_network_from_pytorch_agrees_with_onnx_runtime(name):
    X, y = load_digits(return_X_y=True)
    X, path = (X / 16).astype(np.float32).reshape(-1, 1, 8, 8), HERE / f"{name}.onnx"
    answers = convert(path, X[:600], y[:600]).predict(X[1200:])
    assert np.mean(answers == oracle(path, X[1200:]).argmax(axis=1)) >= 0.99
    assert np.mean(answers == y[1200:]) > 0.9


@pytest.mark.slow
@given(st.data())
def test_windows_of_any_size_stride_and_padding(tmp_path_factory, data):
    rank = data.draw(st.integers(1, 2))

    def each(low, high, count=rank):
        return data.draw(st.lists(st.integers(low, high), min_size=count, max_size=count))

    chain = Chain((2, *each(9, 12)))
    group, mode = data.draw(st.integers(1, 2)), data.draw(st.sampled_from(["", "UPPER", "LOWER"]))
    uneven = {"pads": each(0, 2, 2 * rank), "dilations": each(1, 2)}
    padding = {"auto_pad": f"SAME_{mode}"} if mode else uneven
    kernel = chain.random(4, 2 // group, *each(1, 3))
    chain.add("Conv", kernel, chain.random(4), strides=each(1, 2), group=group, **padding)
    pool = {"kernel_shape": each(2, 3), "strides": each(1, 3), "pads": each(0, 1, 2 * rank)}
    steps = [
        lambda: chain.add("MaxPool", ceil_mode=data.draw(st.integers(0, 1)), **pool),
        lambda: chain.add("AveragePool", count_include_pad=1, **pool),
    ]
    steps = [data.draw(st.sampled_from(steps)), lambda: chain.batch_norm(4)]
    steps.append(lambda: chain.add(data.draw(st.sampled_from(["Relu", "Tanh", "Sigmoid"]))))
    for step in data.draw(st.permutations(steps)):
        step()
    chain.head()
    assume(oracle(chain.model().SerializeToString(), chain.samples(50)).std() > 1e-3)
    check(chain, tmp_path_factory.mktemp("onnx"))


def test_channels_last_as_keras_exports_it(tmp_path):
    chain = Chain((7, 10, 3))
    chain.add("Mul", np.float32(0.5)).add("Sub", chain.random(3))
    chain.add("Pad", [0, 0, 1, 0, 0, 1, 2, 0]).add("Transpose", perm=[0, 3, 1, 2])
    chain.add("Conv", chain.random(5, 3, 3, 3), strides=[2, 2]).add("Relu")
    chain.add("Mul", chain.random(1, 5, 1, 1)).add("Add", chain.random(1, 5, 1, 1))
    chain.add("MaxPool", kernel_shape=[2, 2]).add("Transpose", perm=[0, 2, 3, 1])
    chain.add("Reshape", [-1, 2 * 5 * 5]).add("MatMul", chain.random(8, 50).T)
    chain.add("Add", chain.random(8) / 4).add("Tanh").add("Dropout").head().add("Softmax")
    check(chain, tmp_path, logits=False)


@pytest.mark.parametrize("pool", ["GlobalAveragePool", "GlobalMaxPool", "ReduceMean"])
def test_flat_rows_that_the_network_reshapes_and_pools_whole(tmp_path, pool):
    chain = Chain((2 * 4 * 5,))
    chain.add("Reshape", [-1, 2, 4, 5]).add("Conv", chain.random(3, 2, 2, 2)).add("Relu")
    chain.add(pool, *[[2, 3]] * (pool == "ReduceMean"))
    check(chain.head(), tmp_path)


def test_one_sigmoid_score_tells_two_classes_apart(tmp_path):
    chain = Chain((6,))
    chain.add("Gemm", chain.random(6, 5), chain.random(5), alpha=0.5, beta=2.0).add("Relu")
    check(chain.head(1).add("Sigmoid"), tmp_path, logits=False)


def test_a_file_exported_for_a_fixed_batch(tmp_path):
    chain = Chain((2, 3), batch=4)
    weights = chain.random(3, 6)
    path = chain.add("Reshape", [4, 6]).add("MatMul", weights.T).save(tmp_path)
    X = chain.samples(9)
    assert (read_onnx(path, X).predict(X) == (X.reshape(9, 6) @ weights.T).argmax(axis=1)).all()


def test_labels_come_from_the_data(tmp_path):
    chain = Chain((3,)).head(3)
    path, X = chain.save(tmp_path), chain.samples(4)
    assert read_onnx(path, X, ["b", "a", "c", "a"]).labels.tolist() == ["a", "b", "c"]
    assert read_onnx(path, X, [0, 2, 2, 0]).labels.tolist() == [0, 1, 2]
    with pytest.raises(UserError, match="3 classes apart, and the data has 2"):
        read_onnx(path, X, ["a", "b", "a", "b"])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda c: c.add("LeakyRelu").add("Erf").head(), "uses Erf, LeakyRelu,"),
        (lambda c: c.head().add("Softmax").add("Relu"), "follows a softmax"),
        (lambda c: c.add("Softmax", axis=1).add("Flatten"), "not over the classes"),
        (lambda c: c.add("Relu"), "output of shape"),
        (lambda c: c.add("Transpose", perm=[1, 0, 2, 3]), "mixes samples"),
        (lambda c: c.add("Pad", [0, 0, 1, 1] * 2, mode="edge").head(), "pad with zeros"),
        (lambda c: c.add("AveragePool", kernel_shape=[3, 3], pads=[1] * 4).head(), "at the edges"),
        (lambda c: c.add("Flatten").add("MatMul", c.random(5, 3)), "does not fit"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(tmp_path, build, message):
    chain = build(Chain((2, 4, 4)))
    with pytest.raises(UserError, match=message):
        read_onnx(chain.save(tmp_path), chain.samples(4))


def test_a_skip_connection_is_refused(tmp_path):
    chain = Chain((4,)).add("Relu").add("Add")
    chain.nodes[-1].input.append("x")
    with pytest.raises(UserError, match="joins or branches"):
        read_onnx(chain.save(tmp_path), chain.samples(4))


def test_samples_with_their_axes_in_another_order_are_refused(tmp_path):
    path = Chain((3, 4, 5)).head().save(tmp_path)
    with pytest.raises(UserError, match=r"\(3, 4, 5\), and these have \(4, 5, 3\)"):
        read_onnx(path, np.zeros((2, 4, 5, 3)))


@pytest.mark.parametrize("size", [0, 10, 3000])
def test_a_truncated_file_is_refused(tmp_path, size):
    (tmp_path / "cut.onnx").write_bytes((HERE / "torch_script.onnx").read_bytes()[:size])
    with pytest.raises(UserError, match="not a whole ONNX model"):
        read_onnx(tmp_path / "cut.onnx", np.zeros((2, 64)))
