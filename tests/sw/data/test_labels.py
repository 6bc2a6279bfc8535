import csv
import io
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sw.data.encoder import Encoder
from sw.data.labels import class_numbers, classes_of
from sw.data.output import AnswerWriter, protect_inputs
from sw.errors import UserError
from sw.model.decisions import Argmax
from sw.model.model import Answers, Model
from sw.model.stages import Flatten


@pytest.mark.parametrize(
    "y",
    [
        ["10", "9", "007", "NA"],
        [3, -1, 3],
        [0.5, 1.5, 0.5],
        [True, False],
        np.array([b"a", b"b"]),
        pd.Series(["b", "a"], dtype="category"),
    ],
)
def test_labels_keep_their_type(y):
    labels, classes = classes_of(y)
    expected = y if isinstance(y, list) else y.tolist()
    assert list(map(repr, labels[classes].tolist())) == list(map(repr, expected))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 5, "only one class, 'a'"),
        (np.linspace(0, 1, 50), "continuous"),
        (np.repeat(np.linspace(0, 1, 50), 10), "continuous"),
        (["1,5", "2,25", "3,75", "0,5"], "continuous"),
        (np.arange(100) * 7, "continuous"),
        ([f"p{n}" for n in range(50)], "like IDs"),
        ([1, None, 2], "no label in row 2"),
        (pd.Series(["a", np.nan, "b"]), "no label in row 2"),
        ([1, "a"], "all numbers or all text"),
        (np.eye(3), "one-hot"),
        (np.repeat(np.arange(1001), 3), "1,001 classes"),
    ],
)
def test_what_is_no_set_of_classes_is_refused(y, message):
    with pytest.raises(UserError, match=message):
        classes_of(y)


def test_tiny_and_lookalike_classes_get_a_word(capsys):
    assert len(classes_of(["cat"] * 9 + ["dog"] * 9 + ["Dog"])[0]) == 3
    told = capsys.readouterr().err
    assert "'Dog' (1)" in told
    assert "look alike, and are separate classes: 'Dog', 'dog'" in told


def test_test_labels_match_across_types():
    assert class_numbers(np.array([1, 7]), ["7", "7.0", "8"]).tolist() == [1, 1, -1]
    assert class_numbers(np.array(["007", "7"], object), [7]).tolist() == [1]


def written(labels, **options):
    count = len(labels)
    encoder = Encoder.identity((count,), 0, 1)
    model = Model(encoder=encoder, stages=(Argmax(),), labels=np.array(labels, object))
    writer = AnswerWriter(stream := io.BytesIO(), model, **options)
    for n in range(count):
        writer.write(Answers(np.array([n]), np.array([n == 0])))
    return list(csv.reader(io.StringIO(stream.getvalue().decode(), newline="")))


@given(st.lists(st.text(), min_size=1, max_size=5))
def test_any_label_comes_back_intact(labels):
    labels = [*labels, "<b>x</b>", "=1+1", 'a"b,c', "*/ endmodule", "007"]
    rows = [[label, "main" if n else "gate"] for n, label in enumerate(labels)]
    assert written(labels) == [["label", "by"], *rows]


def test_formulas_are_warned_of_or_disarmed(capsys):
    labels = ["=1+1", "-1", "@x", "+"]
    written(labels)
    assert "'=1+1', '@x' as a formula; --spreadsheet" in capsys.readouterr().err
    assert [row[0] for row in written(labels, spreadsheet=True)[1:]] == ["'=1+1", "-1", "'@x", "+"]


def test_a_filter_writes_a_row_a_signal():
    encoder = Encoder.identity((1, 2, 1), -9, 9)
    model = Model(encoder=encoder, stages=(Flatten(),), labels=None, output_scale=0.25)
    AnswerWriter(stream := io.BytesIO(), model).write(model.answer(np.array([[1, -2], [4, 0]])))
    assert stream.getvalue() == b"y0,y1\n0.25,-0.5\n1.0,0.0\n"


def test_no_output_lands_on_an_input(tmp_path):
    (data := tmp_path / "data.csv").write_text("x")
    (images := tmp_path / "images").mkdir()
    (tmp_path / "soft").symlink_to(data)
    os.link(data, tmp_path / "hard")
    for name in ("data.csv", "new/../data.csv", "soft", "hard", "images/cats/model.npz"):
        with pytest.raises(UserError, match="the input"):
            protect_inputs([tmp_path / name], [data, images])
    protect_inputs([tmp_path / "model.npz"], [data, images])
