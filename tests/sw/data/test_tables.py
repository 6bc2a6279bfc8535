"""Tables as people save them, for training and for a trained model."""

import csv
import gzip
import io
import os
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from sw.data import delimited, encode_batches, limits, read, read_batches, read_test
from sw.data.encoder import Encoder
from sw.errors import UserError

NAMES = ["Länge", "body mass", "colour", "kind"]
ROWS = [
    [
        str(n * 7 % 12 - 2.75),
        str(1200.5 + n * 371),
        ["red", "grün"][n % 2],
        ["007", "NA", "猫"][n % 3],
    ]
    for n in range(12)
]


def lines(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def edited(change, rows=ROWS):
    return [[change(cell) for cell in row[:2]] + row[2:] for row in rows]


def grouped(marks):
    return edited(lambda cell: f"{float(cell):,}".translate(str.maketrans(",.", marks)))


PLAIN = lines([NAMES, *ROWS])
SPELLINGS = {
    "plain": PLAIN,
    "tabs": lines([NAMES, *ROWS], "\t"),
    "bars": lines([NAMES, *ROWS], "|"),
    "decimal commas": lines([NAMES, *edited(lambda cell: cell.replace(".", ","))], ";"),
    "quoted decimal commas": lines([NAMES, *edited(lambda cell: f'"{cell.replace(".", ",")}"')]),
    "thousands commas": lines([NAMES, *grouped(",.")], "\t"),
    "thousands points": lines([NAMES, *grouped(".,")], ";"),
    "thousands spaces": lines([NAMES, *grouped("\N{NO-BREAK SPACE},")], ";"),
    "windows": "\N{BYTE ORDER MARK}" + lines([NAMES, *ROWS], end="\r\n"),
    "old mac": lines([NAMES, *ROWS], end="\r"),
    "no final line end": PLAIN.rstrip(),
    "title": "Survey, spring 2024\n\n" + PLAIN,
    "padded title": "Survey,,,\nCount,12,,\n,,,\n" + PLAIN,
    "comments": "# made by a logger\n# rate: 5\n" + PLAIN,
    "numpy's header": "# " + PLAIN,
    "separator line": "sep=;\n" + lines([NAMES, *ROWS], ";"),
    "group names": "Size,,Other,More\n" + PLAIN,
    "units": lines([NAMES, ["mm", "g", "", ""], *ROWS]),
    "empty rows": lines([NAMES, *ROWS[:4], [], ["  "], *ROWS[4:], [""] * 4, []]),
    "spaces": lines([NAMES, *ROWS], " , ", " \n"),
    "quotes": lines([[f'"{cell}"' for cell in row] for row in [NAMES, *ROWS]]),
    "quotes and spaces": lines([[f'"{cell}"' for cell in row] for row in [NAMES, *ROWS]], ", "),
    "trailing separator": lines([NAMES, *ROWS], end=",\n"),
    "pandas index": lines([["", *NAMES]] + [[str(n * 3), *row] for n, row in enumerate(ROWS)]),
    "r row names": lines([NAMES] + [[f"r{n}", *row] for n, row in enumerate(ROWS)]),
    "id": lines([["Patient ID", *NAMES]] + [[str(90 + n * n), *r] for n, r in enumerate(ROWS)]),
    "row number": lines([["k", *NAMES]] + [[str(n + 1), *row] for n, row in enumerate(ROWS)]),
    "dates": lines([["on", *NAMES]] + [[f"2024-01-0{n % 9 + 1}", *r] for n, r in enumerate(ROWS)]),
    "totals": PLAIN + f",{sum(float(row[1]) for row in ROWS)},Total,\n",
    "decomposed accents": PLAIN.replace("ü", "u\N{COMBINING DIAERESIS}"),
    "typeset minus": PLAIN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.fixture
def write(tmp_path):
    def write(text, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def encoder(write):
    return Encoder.fit(read(write(PLAIN, "train.csv")).X)


def assert_is_the_table(data):
    assert data.X.shape == (12, 3)
    assert data.X.numbers(0).tolist() == [float(row[0]) for row in ROWS]
    assert data.X.numbers(1).tolist() == [float(row[1]) for row in ROWS]
    assert data.y.tolist() == [row[3] for row in ROWS]


def assert_encodes_as_the_table(path, encoder, **options):
    batches = encode_batches(read_batches(path, encoder=encoder, **options), encoder)
    expected = encoder.encode([[float(a), float(b), c] for a, b, c, _ in ROWS]).codes
    assert np.concatenate([batch.codes for batch in batches]).tolist() == expected.tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_alike(spelling, write, encoder):
    path = write(SPELLINGS[spelling])
    data = read(path)
    assert_is_the_table(data)
    assert list(data.X.names) == NAMES[:3]
    assert Encoder.fit(data.X).categories == {"colour": ("grün", "red")}
    assert_encodes_as_the_table(path, encoder)


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
def test_a_table_needs_no_header(separator, write, encoder):
    path = write(lines(ROWS, separator))
    assert_is_the_table(read(path))
    assert_encodes_as_the_table(path, encoder)
    assert_encodes_as_the_table(write(lines([row[:3] for row in ROWS], separator)), encoder)


def test_a_model_remembers_where_the_label_was_in_a_table_without_a_header(write):
    path = write(lines([[str(n % 2), str(n * 5 % 7), str(n / 2)] for n in range(12)]))
    data = read(path, label="1")
    again = read(path, encoder=Encoder.fit(data.X))
    assert np.array_equal(again.X, data.X)
    assert again.y.tolist() == [0, 1] * 6


@pytest.mark.parametrize(
    "header", ["0,1,2,3", "0,1,2,target", "400,410,420,class", "age,2019,2020,class"]
)
def test_a_header_of_numbers_is_not_data(header, write):
    data = read(write(header + "\n" + "5.5,1.5,7.5,1\n4.5,2.5,0.5,0\n" * 4))
    assert (len(data.X), data.label_name) == (8, header.split(",")[-1])


@pytest.mark.parametrize("header", ["", "shape,size,kind\n"])
def test_a_table_of_words_alone(header, write):
    data = read(write(header + "round,big,a\nflat,small,b\nround,small,a\nflat,big,b\n"))
    assert data.y.tolist() == ["a", "b", "a", "b"]


def test_columns_match_whatever_their_order_case_or_spacing(write, encoder):
    names = ["extra", "KIND", "Colour ", "Body_Mass", "LÄNGE"]
    path = write(lines([names] + [["x", *row[::-1]] for row in ROWS]))
    assert_encodes_as_the_table(path, encoder)
    assert_is_the_table(read(path, encoder=encoder))


def test_test_data_is_understood_as_the_training_data_was(write):
    training = read(write(SPELLINGS["id"]))
    data = read_test(write(lines([NAMES[::-1], ROWS[0][::-1]])), training)
    assert (data.X.names, data.y.tolist()) == (training.X.names, ["007"])
    with pytest.raises(UserError, match="a label for every sample"):
        read_test(write(PLAIN + "1,2,red,\n"), training)


def test_a_missing_column_is_named(write, encoder):
    with pytest.raises(UserError, match="no column 'body mass'"):
        read(write(PLAIN.replace("body mass", "weight")), encoder=encoder)


def test_label_and_drop_name_columns(write):
    data = read(write(PLAIN), label="COLOUR", drop=["kind", "2"])
    assert (data.X.names, data.label_name) == (("Länge",), "colour")
    with pytest.raises(UserError, match=r"(?s)no column 'color'.*'colour'"):
        read(write(PLAIN), label="color")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("2313.5", "heavy"), "row 5, column 'body mass': 'heavy' is not a number"),
        (lines(ROWS).replace("1200.5", "heavy"), "row 1, column '2': 'heavy'"),
        (PLAIN.replace("2313.5", "#DIV/0!"), "row 5, column 'body mass'"),
        (lines([NAMES, *edited(lambda cell: cell + " kg")]), "row 2, column 'Länge'"),
        (PLAIN.replace("2313.5,", ""), "row 5 has 3 cells"),
        (PLAIN.replace("2313.5", "2313,5"), "row 5 has 5 cells"),
        (PLAIN.replace("2313.5", "2313,5").replace("2684.5,", ""), "row 5 has 5 cells"),
        (PLAIN.replace("2313.5", '"2313.5'), "row 5 has a cell that does not end"),
        (PLAIN.replace("2313.5", '"2313,5"'), "row 5, column 'body mass': '2313,5' has another"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        ("", "is empty"),
        (lines([NAMES]), "no rows"),
        (PLAIN.replace("colour", "Länge"), "more than one column 'Länge'"),
        (b"\x89\0\1\2" * 99, "not in a format"),
    ],
    ids=lambda value: value if len(value) < 50 and isinstance(value, str) else "",
)
def test_what_cannot_be_read_rightly_is_refused(text, message, write, encoder):
    with pytest.raises(UserError, match=message):
        read(write(text))
    with pytest.raises(UserError):
        list(read_batches(write(text), encoder=encoder))


@pytest.mark.parametrize("text", ['a,y\n"1,234",p\n"2,500",q\n', "a;b;y\n1.234;0,5;p\n7;1,5;q\n"])
def test_a_number_that_reads_both_ways_is_refused(text, write):
    with pytest.raises(UserError, match=r"row 2, column 'a'.*thousands or decimals"):
        read(write(text))


def test_other_columns_settle_a_number_that_reads_both_ways(write):
    assert read(write("a\tb\ty\n1,234\t0.5\tp\n7\t1.5\tq\n")).X.numbers(0)[0] == 1234
    assert read(write("a\tb\ty\n1,234\t0,5\tp\n7\t1,5\tq\n")).X.numbers(0)[0] == 1.234


def test_numbers_and_a_regular_word_are_categories(write):
    data = read(write("doors,y\n" + "2,a\n4,b\n5more,a\n" * 10))
    assert Encoder.fit(data.X).categories == {"doors": ("2", "4", "5more")}


def test_spacing_makes_no_new_category_and_case_gets_a_word(write, capsys):
    data = read(write("at,y\nold town,a\nold\N{NO-BREAK SPACE} town,b\nOld Town,a\n"))
    assert data.X.categories() == {"at": ("Old Town", "old town")}
    assert "look alike, and are separate categories of 'at'" in capsys.readouterr().err


def test_filled_cells_and_saturated_rows_are_told(write, encoder, capsys):
    path = write("Länge,body mass,colour\n1,n/a,red\n\n,2000,\n1e9,2000,red\n1,2000,blue\n")
    (batch,) = encode_batches(read_batches(path, encoder=encoder), encoder)
    assert batch.outside.tolist() == [False, False, True, True]
    told = capsys.readouterr().err
    assert "filled 3 missing cells" in told
    assert "missed the gate: row 5, 6" in told


def test_rows_without_a_label_are_left_out_of_training_only(write, encoder, capsys):
    path = write(PLAIN + "1,2000,red,\n")
    assert_is_the_table(read(path))
    assert "1 row with no label: 14" in capsys.readouterr().err
    assert len(read(path, encoder=encoder).X) == 13


@pytest.mark.parametrize(("labels", "expected"), [("1 -2", [1, -2]), ("7 007", ["7", "007"])])
def test_labels_are_numbers_only_if_they_print_the_same(labels, expected, write):
    text = "a,y\n0.5,{}\n1.5,{}\n".format(*labels.split())
    assert read(write(text)).y.tolist() == expected


def test_gzipped(write):
    assert_is_the_table(read(write(gzip.compress(PLAIN.encode()), "data.csv.gz")))


def test_a_workbook_keeps_every_digit_and_finds_its_table(tmp_path, encoder):
    with xlsxwriter.Workbook(path := tmp_path / "Data [1].XLSX") as book:
        book.add_worksheet("Notes").write(0, 0, "read me")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "A title")
        sheet.write_row(3, 1, ["tiny", *NAMES])
        for n, (a, b, *rest) in enumerate(ROWS):
            sheet.write_row(4 + n, 1, [(n + 1) * 1.25e-13, float(a), float(b), *rest])
    assert_is_the_table(read(path, drop=["tiny"]))
    assert_encodes_as_the_table(path, encoder)
    table = read(path).X
    assert table.numbers(0)[:2].tolist() == [1.25e-13, 2.5e-13]
    assert table.rows[0] == 5


def test_parquet_with_a_saved_index(tmp_path, encoder):
    frame = pl.DataFrame(ROWS, NAMES, orient="row").cast(dict.fromkeys(NAMES[:2], pl.Float32))
    frame = frame.with_columns(pl.col("colour").cast(pl.Categorical), __index_level_0__=3)
    frame.write_parquet(path := tmp_path / "data [1].parquet")
    assert_is_the_table(read(path))
    assert_encodes_as_the_table(path, encoder)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.npz", "a.csv.gz", "a.png"])
def test_a_file_that_belies_its_name_is_refused(name, write):
    with pytest.raises(UserError, match=name):
        read(write(PLAIN, name))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*nowhere\.csv: No such file"):
        read(tmp_path / "nowhere.csv")


def test_too_many_rows_are_refused(write, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "rows", (11, "fewer"))
    with pytest.raises(UserError, match="12 rows, and the limit is 11"):
        read(write(PLAIN))


def test_a_pipe_is_answered_row_by_row(encoder, monkeypatch):
    source, sink = os.pipe()
    with open(source) as stdin, open(sink, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = read_batches("-", encoder=encoder)
        pipe.write(lines([NAMES]).encode())
        for row in ROWS[:3]:
            pipe.write(lines([row]).encode())
            assert next(batches).X.numbers(1).tolist() == [float(row[1])]


def test_frames_encode_as_the_file_does(write, encoder):
    expected = encoder.encode(read(write(PLAIN)).X).codes
    frame = pd.read_csv(write(PLAIN))[NAMES[::-1]]
    typed = frame.astype({"colour": "category", "body mass": "Float64"})
    for X in (frame, typed, pl.read_csv(write(PLAIN)), frame.to_dict("records")):
        assert np.array_equal(encoder.encode(X).codes, expected)


@given(
    labels=st.lists(st.text('ab"\n ,;é=', min_size=1).map("x{}x".format), min_size=3, max_size=30),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n"]),
    block=st.integers(60, 400),
)
def test_what_csv_writes_reads_back_in_blocks_of_any_size(
    labels, separator, quoting, end, block, tmp_path_factory
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([["a", "b", "y"], *([n / 4, -n, y] for n, y in enumerate(labels))])
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_BYTES", block)
        data = read(path)
    assert data.y.tolist() == labels
    assert np.asarray(data.X).tolist() == [[n / 4, -n] for n in range(len(labels))]


CELLS = ["", " ", "1", "2.5", "1,5", "1.234", "NA", "a", "id", "# b", "Total", '"', "\0", "colour"]


@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=8),
    separator=st.sampled_from(",;\t "),
    top=st.sampled_from(["", PLAIN]),
)
def test_any_text_is_read_or_refused_for_a_reason(rows, separator, top, tmp_path_factory):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(PLAIN.encode())
    encoder = Encoder.fit(read(path).X)
    path.write_bytes((top + lines(rows, separator)).encode())
    for model in (None, encoder, Encoder.identity((2,), 0, 9)):
        try:
            X = read(path, encoder=model).X
            assert len((model or Encoder.fit(X)).encode(X).codes) == len(X) > 0
        except UserError as error:
            assert "damaged" not in error.message
