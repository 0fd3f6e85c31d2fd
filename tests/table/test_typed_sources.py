import pickle
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hoggfit.errors import InputError
from hoggfit.table import ReadOptions, read_batches, read_table


def save_workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "series",
    [
        *(pd.Series([7, None, 10], dtype=kind) for kind in ("Int8", "Float32", "float64", "object")),
        *(pd.Series([7, None, 10], dtype=kind) for kind in ("int64[pyarrow]", "category", "Sparse[float]")),
        *(pd.Series(["7", None, "10.0"], dtype=kind) for kind in ("str", "category", "string[python]")),
        pd.Series(["7", pd.NA, 10.0], dtype=object),
        pd.Series([Decimal("7.00"), None, Decimal(10)]),
    ],
    ids=lambda series: str(series.dtype),
)
def test_every_kind_of_frame_column_gives_the_same_numbers_and_labels(series):
    table = read_table(pd.DataFrame({"x": series.set_axis([5, 5, 0])}))
    np.testing.assert_array_equal(table.column("x").values, [7, np.nan, 10])
    assert (table.labels("x").codes.tolist(), list(table.labels("x").categories)) == ([0, -1, 1], ["7", "10"])


def test_large_ids_and_narrow_floats_stay_the_labels_they_were():
    table = read_table(pd.DataFrame({"id": [2**60, 2**60 + 1], "dose": np.float32([0.1, 0.2])}))
    assert list(table.labels("id")) == [str(2**60), str(2**60 + 1)]
    assert list(table.labels("dose")) == ["0.1", "0.2"]


def test_a_frame_is_not_changed_and_unused_columns_never_raise():
    frame = pd.DataFrame({"x": [1.0, -999.0], "odd": [[1], {"a": 2}], "list": [[1], [2]], 3: [1j, 2j]})
    table = read_table(frame, ReadOptions(missing="-999"))
    np.testing.assert_array_equal(table.column("x").values, [1, np.nan])
    read_table(frame).column("x").values[:] = 0
    assert table.to_frame().equals(frame) and frame["x"].tolist() == [1, -999]
    with pytest.raises(InputError, match='"list" holds list'):
        table.column("list")


def test_a_workbook_with_title_offset_mixed_cells_and_total(tmp_path):
    rows = [
        ["Claims"],
        [],
        [None, "region", "amount", "code", "when"],
        [None, "NA", 1.234, "007", date(2024, 1, 1)],
        [None, None, "2,000.5", 7, datetime(2024, 1, 2, 12)],
        [],
        [None, "EU", "#N/A", 8.0, date(2024, 1, 3)],
        [None, "Total", 2001.734],
    ]
    table = read_table(save_workbook(tmp_path / "a.xlsx", "B4:B5", Notes=[["Read me"]], Data=rows))
    assert (table.lines.tolist(), table.line_unit) == ([4, 5, 7], "row")
    assert list(table.labels("region")) == ["NA", "NA", "EU"]
    assert list(table.labels("code")) == ["007", "7", "8"]
    np.testing.assert_array_equal(table.column("amount").values, [1.234, 2000.5, np.nan])
    assert np.diff(table.column("when").values).tolist() == [1.5, 0.5]


def test_a_row_made_wholly_of_errors_stays_a_row(tmp_path):
    rows = [["x", "y"], [1, 2], ["#N/A", "#DIV/0!"], [], [3, 4], ["#REF!", "#N/A"]]
    table = read_table(save_workbook(tmp_path / "a.xlsx", Data=rows))
    assert table.lines.tolist() == [2, 3, 5, 6]
    np.testing.assert_array_equal(table.column("x").values, [1, np.nan, 3, np.nan])


def save_ods(path, span=1):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )

    def text(word, rows=1):
        kind = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {kind}><text:p>{word}</text:p></table:table-cell>"

    number = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    rows = [text("g") + text("x"), text("007", span) + number(1.5), text("b") + number(2)]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="A">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return path


def test_an_ods_workbook_is_read_unless_it_merges_rows(tmp_path):
    table = read_table(save_ods(tmp_path / "a.ods"))
    assert (list(table.labels("g")), table.column("x").values.tolist()) == (["007", "b"], [1.5, 2])
    with pytest.raises(InputError, match=r"ODS.*merged.*xlsx"):
        read_table(save_ods(tmp_path / "a.ods", span=2))


def test_several_tables_need_a_choice_of_sheet(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", Old=[["x", "y"], [1, 2]], New=[["x", "y"], [3, 4]])
    with pytest.raises(InputError, match=r'"Old", "New".*--sheet'):
        read_table(path)
    for sheet in ("new", "2"):
        assert read_table(path, ReadOptions(sheet=sheet)).column("x").values.tolist() == [3]
    with pytest.raises(InputError, match='no sheet "3"'):
        read_table(path, ReadOptions(sheet="3"))


def test_an_empty_workbook_and_a_header_alone(tmp_path):
    with pytest.raises(InputError, match="is empty"):
        read_table(save_workbook(tmp_path / "a.xlsx", Data=[]))
    assert read_table(save_workbook(tmp_path / "a.xlsx", Data=[["x", "y"]])).n_rows == 0


def test_parquet_keeps_its_types_and_travels_by_pickle(tmp_path):
    cells = pa.table({"a.b": [2**60 + 1, None], "day": [date(2024, 1, 1), None], "g": ["007", "7"]})
    pq.write_table(cells, tmp_path / "a.parquet")
    opened = read_table(tmp_path / "a.parquet")
    assert list(opened.labels("a.b").categories) == [str(2**60 + 1)]
    table = pickle.loads(pickle.dumps(opened))
    (tmp_path / "a.parquet").unlink()
    assert pa.Table.from_pandas(table.to_frame()).to_pydict() == cells.to_pydict()
    assert table.take(np.array([1])).lines.tolist() == [2]


def test_a_parquet_folder_keeps_its_order_and_the_zeros_of_its_keys(tmp_path):
    (tmp_path / "zip=007").mkdir()
    (tmp_path / "_SUCCESS").touch()
    for part, x in ((2, 1), (10, 2.5)):
        pq.write_table(pa.table({"x": [x]}), tmp_path / "zip=007" / f"part.{part}.parquet")
    table = read_table(tmp_path)
    assert (table.column("x").values.tolist(), list(table.labels("zip"))) == ([1, 2.5], ["007", "007"])
    assert [batch.lines.tolist() for batch in read_batches(tmp_path, rows=1)] == [[1], [2]]


@pytest.mark.parametrize("given", [".", "table", "table/year=2024"])
@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_that_keeps_its_deleted_rows_is_refused(tmp_path, given, log, name):
    for file in (tmp_path / "table" / log, part := tmp_path / "table" / "year=2024" / "part.parquet"):
        file.parent.mkdir(parents=True)
        file.touch()
    pq.write_table(pa.table({"x": [1]}), part)
    with pytest.raises(InputError, match=f"{name}.*deleted rows"):
        read_table(tmp_path / given)


def test_sparks_timestamps_keep_their_far_dates(tmp_path):
    days = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 1, 1, 12)]
    file = tmp_path / "part.parquet"
    pq.write_table(pa.table({"end": days}), file, use_deprecated_int96_timestamps=True, store_schema=False)
    for table in (read_table(file), read_table(tmp_path), *read_batches(file)):
        assert table.cells_of("end").to_pylist() == days


@pytest.mark.parametrize("reader", [read_table, lambda path: list(read_batches(path))])
def test_a_truncated_parquet_file_is_refused(tmp_path, reader):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"x": np.arange(1000.0)}), path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged, cut short"):
        reader(path)
