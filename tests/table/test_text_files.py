import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import pytest

from hoggfit.errors import InputError
from hoggfit.table import delimited, read_batches, read_table

ROWS = [["größe", "region"], ["1.5", "Zürich"], ["-2", "Auto, fleet [EU]"], ["30.25", "NA"], ["4", "€’s"]]
CLEAN = 'größe,region\n1.5,Zürich\n-2,"Auto, fleet [EU]"\n30.25,NA\n4,€’s\n'


def assert_is_the_clean_table(table):
    assert table.column("größe").values.tolist() == [1.5, -2, 30.25, 4]
    assert list(table.labels("region")) == [row[1] for row in ROWS[1:]]


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_encoding_delimiter_and_line_end(read, encoding, delimiter, line_end):
    content = saved(delimiter=delimiter, lineterminator=line_end).encode(encoding)
    for table in (read(content), read(gzip.compress(content), "data.csv.gz")):
        assert_is_the_clean_table(table)
        assert table.lines.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    "text",
    [
        "Claims by region\n\n" + CLEAN,
        "Claims, all regions\n\n" + CLEAN,
        "Claims,\n,\n" + CLEAN,
        "Year:,2024\n\n" + CLEAN,
        "# Exported: 2024-05-09\n# Source: ledger\n" + CLEAN,
        "sep=;\n" + saved(delimiter=";"),
        "Exported 1 May, 2024\n" + saved(delimiter=";").replace(".", ",") + "\nSource: ledger, audited\n",
        "\n\n" + CLEAN + "\n\n,\n",
        CLEAN.rstrip(),
        CLEAN.replace("\n30", "\n   \n,\n30"),
        CLEAN.replace("\n30", "\ngröße,region\n30"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("region,", "region"),
        CLEAN.replace("größe,region", " GRÖSSE , Region "),
        CLEAN + "33.75,Total\n",
        CLEAN + "\nAmounts in thousands\n",
        'größe, region\n1.5, Zürich\n-2, "Auto, fleet [EU]"\n30.25, NA\n4, €’s\n',
        saved(quoting=csv.QUOTE_ALL),
        saved([[index or "", *row] for index, row in enumerate(ROWS)]),
        saved([["", row[0], "", row[1]] for row in ROWS]),
        saved([[row[0], f"\u00a0{row[1]}  "] for row in ROWS]),
        saved([[*row, "a\nb"] for row in ROWS]),
        saved([ROWS[0], *([index, *row] for index, row in enumerate(ROWS[1:]))], quoting=csv.QUOTE_ALL),
    ],
)
def test_layouts_give_the_clean_table(read, text):
    assert_is_the_clean_table(read(text))


def test_a_comma_on_every_line_does_not_hide_the_semicolon(read):
    assert read("size, cm;g\n1,5;a\n2,5;b\n").column("size, cm").values.tolist() == [1.5, 2.5]


def test_a_list_in_every_row_does_not_hide_the_comma(read):
    assert list(read("x,tags\n1,a;b;c\n2,d;e;f\n").labels("tags")) == ["a;b;c", "d;e;f"]


@pytest.mark.parametrize("delimiter", ";\t|")
def test_commas_in_a_title_and_in_decimals_do_not_hide_the_delimiter(read, delimiter):
    rows = [[cell.replace(".", ",") for cell in row] for row in ROWS]
    assert_is_the_clean_table(read("Total:1,200\n" + saved(rows, delimiter=delimiter)))


def test_lines_count_titles_gaps_and_cells_that_span_lines(read):
    table = read('Title\n\n"the\nx",note\n1,a\n\n2,"b\nc"\n3,d\n')
    assert table.lines.tolist() == [5, 7, 9]
    assert table.column("the x").values.tolist() == [1, 2, 3]
    assert read('"the\nx",note\n1,a\n2,b\n').lines.tolist() == [3, 4]


def test_r_writes_a_missing_label_bare_and_a_real_one_in_quotes(read):
    labels = read('"","g"\n"1","NA"\n"2",NA\n"3","EU"\n').labels("g")
    assert labels.codes.tolist() == [1, -1, 0]


def test_a_firm_called_total_is_no_total(read):
    assert read("firm,y\nBP,5\nShell,7\nTotal,6\n").n_rows == 3


def test_a_last_row_with_gaps_is_no_note(read):
    assert read("id,x\na,5\nb,7\nc,\n").n_rows == 3


def test_a_lone_column_keeps_its_missing_values(read):
    np.testing.assert_array_equal(read('x\n1\n\n3\n""\n\n').column("x").values, [1, np.nan, 3, np.nan])


def test_short_rows_are_named(read, caplog):
    assert np.isnan(read("a,b,c\n1,2,3\n4,5\n6,7,8\n").column("c").values[1])
    assert "too few cells on line 3" in caplog.text


def test_options_override_what_would_be_found(read):
    table = read("a b\nx:šč\n1:2\n".encode("cp1250"), encoding="cp1250", delimiter=":", header_line=2)
    assert table.names == ("x", "šč")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.csv is empty"),
        ("\n \n", "data.csv is empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells but the header has 2"),
        ('a,b\n1,"open\n3,x\n4,y\n', "line 2 has a quote that is not closed"),
        (gzip.compress(CLEAN.encode() * 500)[:-30], "damaged or cut short"),
        (bytes(range(256)) * 4, "not CSV, TSV, Parquet or xlsx"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
    ],
)
def test_broken_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: no such file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    "options",
    [{"decimal": ";"}, {"date_order": "ymd"}, {"encoding": "rot13"}, {"delimiter": "ab"}, {"header_line": 0}],
)
def test_bad_options_are_named(read, options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        read(CLEAN, **options)


def test_headers_match_loosely_only_when_the_match_is_unique(read):
    table = read("x,X,Age ,b,b,claim amount\n1,2,3,4,5,6\n")
    assert [table.position(name) for name in ("x", "X", "age")] == [0, 1, 2]
    with pytest.raises(InputError, match=r'2 columns match "b" \(columns 4, 5\)'):
        table.column("b")
    with pytest.raises(InputError, match=r'Did you mean "claim amount"\? In a formula, write `claim amount`'):
        table.column("claim_amont")


def test_batches_lose_no_row_when_the_file_turns_irregular_midway(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 512)
    lines = [f"{n},a" for n in range(1000)]
    lines[700] = '700,"two\nlines"'
    path = tmp_path / "long.csv"
    path.write_text("\n".join(["x,g", *lines, "499500,Total"]))
    batches = list(read_batches(path, rows=128))
    assert max(batch.n_rows for batch in batches) == 128
    assert np.concatenate([batch.column("x").values for batch in batches]).tolist() == list(range(1000))
    assert batches[-1].lines[-1] == 1002


def test_a_row_alone_is_read_as_in_its_file(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("x;day\n1.234;01/02/2024\n2,5;13/02/2024\n")
    for first in (next(read_batches(path, rows=1)), read_table(path).take(slice(1))):
        assert first.lenient("x", "number").tolist() == [1234]
        assert np.datetime64(int(first.lenient("day", "date")[0]), "D") == np.datetime64("2024-02-01")


def test_a_clean_file_loads_no_detector(tmp_path):
    (tmp_path / "data.csv").write_text(CLEAN + "5,a;b\n", encoding="utf-8")
    script = (
        "import sys, hoggfit.table.options; assert 'pandas' not in sys.modules;"
        "from hoggfit.table import read_table;"
        "table = read_table('data.csv'); table.column('größe'); table.labels('region');"
        "print({'charset_normalizer', 'python_calamine', 'scipy'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == "set()", done.stderr


@pytest.mark.parametrize("word", ["é", "ü", "éé", "Ærø", "€€€", "ñandú"])
def test_a_very_short_windows_file_is_not_taken_for_utf_16(read, word):
    assert read(f"x,y\n1,{word}\n".encode("cp1252")).labels("y")[0] == word
