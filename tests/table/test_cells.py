import numpy as np
import pytest

from hoggfit.errors import InputError

NAN = float("nan")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "2", "1.234"], [1.5, 2, 1234]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1,234"], [1234.5, 1.234]),
        (["1 234,5", "1\u00a0234", "2\u202f000"], [1234.5, 1234, 2000]),
        (["1'234.5", "2’000"], [1234.5, 2000]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["$1,200.50", "-$3", "$-4", "($5.25)", "$ (6)", "$ -", "7"], [1200.5, -3, -4, -5.25, -6, 0, 7]),
        (["12,5 €", "1.200 €"], [12.5, 1200]),
        (["EUR 5", "6 EUR"], [5, 6]),
        (["7.1%", "50 %", "0", "-2%"], [0.071, 0.5, 0, -0.02]),
        ([" 1 ", "\u22122", "3-", "+4", "'5"], [1, -2, -3, 4, 5]),
        (["1,5E+03", "2e-2"], [1500, 0.02]),
        (["1", "", "NA", "n/a", "NULL", "#DIV/0!", "-", ".", "None", "\\N", " nan "], [1] + [NAN] * 10),
    ],
)
def test_numbers_as_people_write_them(column_of, cells, numbers):
    column = column_of(*cells)
    assert column.kind == "number"
    np.testing.assert_array_equal(column.values, numbers)


@pytest.mark.parametrize("cells", [["1,234", "5"], ["950", "1.200"], ["€1.234"], ["1,5", "2.5", "1,234"]])
def test_an_ambiguous_number_names_the_option(column_of, cells):
    with pytest.raises(InputError, match=r"can be read in two ways.*line \d.*--decimal"):
        column_of(*cells)


def test_the_option_or_another_column_settles_the_decimal_mark(read, column_of):
    assert column_of("1,234", decimal=",").values.tolist() == [1.234]
    assert column_of("1,234", decimal=".").values.tolist() == [1234]
    assert column_of("1.234", decimal=",").values.tolist() == [1234]
    assert read("x;z\n1.234;0,5\n").column("x").values.tolist() == [1234]
    assert read('x,z\n"1,234",0.5\n').column("x").values.tolist() == [1234]
    with pytest.raises(InputError, match="two ways"):
        read("x;z\n1.234;5\n").column("x")


@pytest.mark.parametrize("stray", ["oops", "about 5", "1.2.3", "12,34,5", "--5", "<5"])
def test_one_stray_word_is_named_with_its_line(column_of, stray):
    with pytest.raises(InputError, match=r"1 value not readable as a number: .* \(line 502\)") as raised:
        column_of(*np.arange(500) / 4, stray, 7)
    assert stray in str(raised.value)


def test_numbers_outnumbered_by_one_word_are_still_no_categories(column_of):
    with pytest.raises(InputError, match="--missing"):
        column_of(*range(20), *["unknown"] * 50)


@pytest.mark.parametrize("cells", [["5%", "6%", "7"], ["$5", "$6", "€7"]])
def test_mixed_units_are_refused(column_of, cells):
    with pytest.raises(InputError, match=r"another unit.*line 4"):
        column_of(*cells)


def test_measurements_with_a_unit_are_no_categories(column_of):
    with pytest.raises(InputError, match='"0 kg"'):
        column_of(*(f"{n} kg" for n in range(30)))


def test_further_spellings_of_missing(column_of):
    values = column_of("1", "-999", "-999.0", "not known", missing="-999, not known").values
    np.testing.assert_array_equal(values, [1, NAN, NAN, NAN])
    assert column_of("EU", "NA", missing="NA").values.codes.tolist() == [0, -1]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["NA", "None", " EU ", "", "#N/A", "NULL"], ["NA", "None", "EU", None, None, None]),
        (["007", "7", "7.0"], ["007", "7", "7"]),
        (["Aa", "AA"], ["Aa", "AA"]),
        (["$5$", "=1+1"], ["$5$", "=1+1"]),
        (["e\u0301", "é"], ["é", "é"]),
        (["1", "2", "3", "4+"], ["1", "2", "3", "4+"]),
        (["TRUE", "false", "NA"], ["True", "False", None]),
        (["Yes", "No", "None"], ["Yes", "No", "None"]),
        (["Yes", "y", "NO"], ["True", "True", "False"]),
        (["F", "N", "Y"], ["F", "N", "Y"]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
    ],
)
def test_labels(column_of, cells, labels):
    column = column_of(*cells)
    assert column.kind == "label"
    assert [None if code < 0 else column.values.categories[code] for code in column.values.codes] == labels


def test_numeric_labels_sort_as_numbers_in_any_locale(read):
    assert list(read("x;z\n10;a\n2,5;a\n2,0;a\nNA;a\n").labels("x").categories) == ["2", "2.5", "10"]


def test_a_quantity_ignores_leading_zeros(read):
    assert read("x\n007\n010\n").column("x", quantity=True).values.tolist() == [7, 10]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-02-13 12:00"],
        ["2024/2/1", "2024-02-13T14:00:00+02:00"],
        ["01/02/2024", "13/02/2024 12:00:00"],
        ["2/1/24", "2/13/24 12:00 PM"],
        ["01.02.2024", "13.02.2024 12:00"],
        ["1 Feb 2024", "February 13, 2024 12:00"],
        ["01-Feb-24", "13FEB2024 12:00"],
    ],
)
def test_dates(column_of, cells):
    column = column_of(*cells)
    first = np.datetime64("2024-02-01").astype(int)
    assert (column.kind, column.values.tolist()) == ("date", [first, first + 12.5])


@pytest.mark.parametrize("cells", [["01/02/2024", "03/04/2024"], ["13/02/2024", "02/13/2024", "01/02/2024"]])
def test_a_date_order_that_the_column_cannot_settle_is_refused(column_of, cells):
    with pytest.raises(InputError, match=r'"01/02/2024".*--date-order'):
        column_of(*cells)


def test_the_date_order_option_is_obeyed(column_of):
    day_first, month_first = (column_of("01/02/2024", date_order=order).values for order in ("dmy", "mdy"))
    assert day_first - month_first == 30
    with pytest.raises(InputError, match='not readable as a date: "13/02/2024"'):
        column_of("01/02/2024", "13/02/2024", date_order="mdy")


def test_an_impossible_date_is_named(column_of):
    with pytest.raises(InputError, match=r'"2024-02-30" \(line 4\)'):
        column_of("2024-01-01", "2024-01-02", "2024-02-30")


def test_two_digit_years_get_a_notice(column_of, caplog):
    column_of("15/01/49", "20/02/55")
    assert '"15/01/49" is read as 2049-01-15' in caplog.text


def test_dates_that_cannot_be_read_are_no_categories(column_of):
    with pytest.raises(InputError, match="not readable as a date"):
        column_of("2024-01-01 10:00 somewhere", "2024-01-02 10:00 somewhere")
