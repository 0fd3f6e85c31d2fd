import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hoggfit.errors import InputError
from hoggfit.table import read_batches, read_table, write_table
from hoggfit.table.labels import tidy_label

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
letters = st.sampled_from(list("ab0 ,;\t|\"'\n\r=+-@é€")) | st.characters(codec="utf-8")
labels = st.text(letters, min_size=1, max_size=8).filter(lambda text: text and tidy_label(text) == text)
floats = st.floats(allow_infinity=False)


@seeded
@given(
    rows=st.lists(
        st.tuples(floats, labels, st.integers(-(10**15), 10**15), st.dates()), min_size=1, max_size=12
    ),
    suffix=st.sampled_from([".csv", ".tsv", ".csv.gz", ".parquet"]),
)
def test_write_then_read_gives_the_same_table(tmp_path, rows, suffix):
    frame = pd.DataFrame(rows, columns=["x", "the label", "count", "day"])
    path = tmp_path / f"table{suffix}"
    write_table([frame[:5], frame[5:]], path)
    table = read_table(path)
    assert table.names == tuple(frame.columns)
    np.testing.assert_array_equal(table.column("x").values, frame["x"])
    np.testing.assert_array_equal(table.column("count").values, frame["count"])
    np.testing.assert_array_equal(table.column("day").values, np.array(frame["day"], "M8[D]").astype(int))
    codes, levels = table.label_codes("the label")
    assert [levels[code] for code in codes] == frame["the label"].tolist()


@seeded
@given(
    cents=st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=8),
    marks=st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")]),
    dress=st.sampled_from(["{}", "{} €", "${}", "  {} "]),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_amounts_saved_by_pandas_in_any_locale_come_back(tmp_path, cents, marks, dress, separator, encoding):
    amounts = [cent / 100 for cent in cents]
    texts = [dress.format(f"{x:,.2f}".translate({44: marks[0], 46: marks[1]})) for x in amounts]
    path = tmp_path / "amounts.csv"
    pd.DataFrame({"amount": texts, "place": "Köln"}).to_csv(path, sep=separator, encoding=encoding)
    table = read_table(path)
    assert (table.column("amount").values.tolist(), table.labels("place")[0]) == (amounts, "Köln")


@seeded
@given(content=st.binary(max_size=60) | st.text(letters, max_size=60).map(str.encode))
def test_any_bytes_give_a_table_or_a_clear_error(tmp_path, content):
    (tmp_path / "any.csv").write_bytes(content)
    try:
        table = read_table(tmp_path / "any.csv")
        assert all(len(table.column(name).values) == table.n_rows for name in table.names)
    except InputError as error:
        assert str(error).startswith("any.csv")


def test_a_spreadsheet_cannot_run_what_we_write(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =1", "-1.5", "-1,5 €", "-", "a;=1"]
    write_table([pd.DataFrame({"=name": cells, "x": -1.0})], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        written = [row[0] for row in csv.reader(file)]
    assert written == ["'=name", *(f"'{cell}" for cell in cells[:5]), *cells[5:]]
    assert list(read_table(tmp_path / "out.csv").labels("=name")[:4]) == cells[:4]


def test_text_cells_pass_through_untouched(tmp_path, read):
    text = "code,price,code\n007,1.50,NA\n,2.0, x\n"
    write_table([read(text).to_frame()], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text


def test_typed_frames_agree_across_batches(tmp_path):
    (tmp_path / "in.csv").write_text("n,x,code,word\n1,1,7,1\nNA,2.5,007,b\n")
    frames = (batch.to_frame(typed=True) for batch in read_batches(tmp_path / "in.csv", rows=1))
    write_table(frames, tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet")
    np.testing.assert_array_equal(written[["n", "x"]], [[1, 1], [np.nan, 2.5]])
    assert written[["code", "word"]].to_numpy().tolist() == [["7", "1"], ["007", "b"]]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_midway_leaves_the_old_file(tmp_path, name):
    def batches():
        yield pd.DataFrame({"x": [1]})
        raise InputError("stop")

    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match="stop"):
        write_table(batches(), tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        write_table([], tmp_path / "out.xlsx")
