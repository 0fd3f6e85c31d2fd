import json

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hoggfit.design import Encoding, encode_new_rows, learn, parse
from hoggfit.documents import from_json, to_json
from hoggfit.errors import InputError
from hoggfit.table import read_table

factors = st.sampled_from(["a", "b", "c", "C(k)", "z", "log(x)", "poly(w, 2)", "bs(v, df=5)", "I(z * x)"])
terms = st.builds(str.join, st.sampled_from(":*"), st.lists(factors, min_size=1, max_size=3, unique=True))


@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(intercept=st.sampled_from(["1", "0"]), chosen=st.lists(terms, min_size=1, max_size=3))
def test_designs_equal_formulaic(frame, intercept, chosen):
    random = np.random.default_rng(1)
    data = pd.concat([frame] * 4, ignore_index=True)
    data[["w", "v"]] = random.uniform(size=(len(data), 2))
    right = " + ".join([intercept, *chosen])
    ours = learn(parse(f"y ~ {right}"), read_table(data)).predictors["mu"]
    theirs = formulaic.model_matrix(right, data)
    by_name = {frozenset(name.replace("[T.", "[").split(":")): theirs[name] for name in theirs}
    assert {frozenset(name.split(":")) for name in ours.names} == set(by_name)
    for name, column in zip(ours.names, ours.X.T, strict=True):
        np.testing.assert_allclose(column, by_name[frozenset(name.split(":"))], atol=1e-10)


@pytest.mark.parametrize(
    "term", ["poly(x, 3, raw=True)", "bs(x, knots=[3, 5], degree=2)", "scale(x)", "center(x)", "sqrt(x)"]
)
def test_bases_equal_formulaic(frame, design_of, term):
    theirs = formulaic.model_matrix(term.replace("sqrt", "np.sqrt"), frame)
    np.testing.assert_allclose(design_of(f"y ~ {term}").predictors["mu"].X, theirs, atol=1e-10)


def test_names_are_the_users_own(frame, design_of):
    odd = {"km/h": frame.x, "claim amount": frame.z, "größe": frame.x**2, "yield": frame.z**2}
    odd |= {"sigma": frame.x**3, "line": frame.b.replace("v", "Auto, fleet [EU]").replace("u", "A")}
    design = design_of("y ~ `km/h` + `claim amount` + größe + yield + sigma + line + C(k, ref=10)", **odd)
    assert design.predictors["mu"].names == (
        *("Intercept", "km/h", "claim amount", "größe", "yield", "`sigma`", "line[Auto, fleet [EU]]"),
        *("C(k)[2]", "C(k)[30]"),
    )


def test_one_row_mask_serves_every_statement(frame, design_of, caplog):
    gaps = {"x": frame.x.mask(frame.index == 2), "z": frame.z.mask(frame.index == 5), "b": None}
    design = design_of("y ~ x + a; sigma ~ z", a=frame.a.mask(frame.index == 2, "rare"), **gaps)
    assert design.dropped_lines.tolist() == [3, 6]
    assert len(design.y) == len(design.predictors["sigma"].X) == len(design.predictors["mu"].X) == 238
    assert design.encoding.variables["a"].levels == ("p", "q", "r")
    assert 'left out 2 of 240 rows for missing values (rows 3, 6): 1 in "x", 1 in "z"' in caplog.text


def test_held_out_rows_teach_nothing_and_are_not_dropped(frame):
    design = learn(parse("y ~ x"), read_table(frame), holdout=(frame.x > 5).to_numpy())
    assert design.encoding.variables["x"].high <= 5 and not len(design.dropped_lines)
    np.testing.assert_array_equal(design.y, frame.y[design.rows])


def test_integers_do_not_overflow(design_of):
    design = design_of("y ~ I(payroll^2)", payroll=np.arange(240) * 10**10)
    assert design.predictors["mu"].X[-1, 1] == 239e10**2


@pytest.mark.parametrize(
    ("yes", "no"), [("Yes", "No"), (True, False), ("ja", "nein"), ("lapsed", "active"), ("T", "F")]
)
def test_a_two_valued_response(frame, design_of, caplog, yes, no):
    design = design_of("y ~ x", y=[yes if z > 0 else no for z in frame.z])
    assert (design.encoding.success, design.encoding.failure) == (str(yes), str(no))
    np.testing.assert_array_equal(design.y, frame.z > 0)
    assert f'counts "{yes}" as 1' in caplog.text


def test_a_response_that_is_all_yes(design_of):
    assert design_of("y ~ x", y="Yes").y.min() == 1


def test_a_date_becomes_days_since_the_first(design_of):
    design = design_of("y ~ day", day=pd.date_range("2024-03-01", periods=240, freq="12h"))
    np.testing.assert_array_equal(design.predictors["mu"].X[:, 1], np.arange(240) / 2)
    assert "days since 2024-03-01" in design.encoding.readings["day"]


def test_nested_crossed_and_independent_groups(frame, design_of):
    groups = design_of("y ~ x + (1 | a/b/c) + (1 + x || k)").predictors["mu"].groups
    assert [(g.factor, len(g.levels), g.names, g.correlated) for g in groups] == [
        ("a", 3, ("1",), True),
        ("a:b", 6, ("1",), True),
        ("a:b:c", 12, ("1",), True),
        ("k", 3, ("1", "x"), False),
    ]
    assert [groups[2].levels[code] for code in groups[2].codes] == list(
        frame.a + ":" + frame.b + ":" + frame.c
    )
    np.testing.assert_array_equal(groups[3].Z[:, 1], frame.x)


def test_labels_with_colons_do_not_merge_paths(design_of):
    group = design_of("y ~ (1 | a:b)", a=["p:q", "p"] * 120, b=["r", "q:r"] * 120).predictors["mu"].groups[0]
    assert len(set(group.levels)) == 2


def test_each_class_of_groups_can_have_its_own_spread(design_of):
    group = design_of("y ~ (1 | gr(a:b, by=a))").predictors["mu"].groups[0]
    assert [group.by_levels[code] for code in group.by_codes] == [level[0] for level in group.levels]


def test_a_column_can_be_both_slope_and_group(design_of):
    predictor = design_of("y ~ k + (1 | k)").predictors["mu"]
    assert (predictor.names, predictor.groups[0].levels) == (("Intercept", "k"), ("2", "10", "30"))


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("y ~ amont", {"amount": 1}, 'no column "amont". Did you mean "amount"'),
        ("y ~ r * exp(q * x); r ~ 1", {}, "add a statement: q ~ 1"),
        ("y ~ x + w", {"w": 3.0}, '"w" is constant'),
        ("y ~ x + w", {"w": 0.0}, '"w" is constant'),
        ("y ~ x + w", {"w": "p"}, 'column "w" is constant'),
        (
            "y ~ z + x + a + w",
            {"w": lambda f: 1e9 + 0.1 * f.x},
            '"w" is exactly collinear with "Intercept", "x",',
        ),
        (
            "y ~ x; sigma ~ a + w",
            {"w": lambda f: f.a == "q"},
            r'"w\[True\]" in the statement for sigma is exact',
        ),
        ("y ~ a * x", {"x": lambda f: f.x.mask(f.a == "q", 0)}, r'"a\[q\]:x" is 0 in every row'),
        ("y ~ x", {"x": lambda f: f.x.mask(f.index == 4, np.inf)}, r'"x" has 1 value of infinity \(row 5\)'),
        (
            "log(y) ~ x",
            {"y": lambda f: f.y.mask(f.index < 2, 0)},
            r'"y" has 2 values of 0 or less \(rows 1, 2\)',
        ),
        ("y ~ I(2 * sqrt(z))", {}, r'"z" has \d+ values below 0'),
        ("y / w ~ x", {"w": lambda f: f.k - 2}, '"y / w" has .* with no finite result'),
        ("z^2 ~ x", {}, "below 0 under a power"),
        ("exp(-y / w) ~ x", {"w": 0}, "with no finite result"),
        ("y ~ x:w", {"w": 1e308}, "too large to compute"),
        ("y ~ log(a)", {}, 'not readable as a number: "'),
        ("a ~ x", {}, "text with 3 levels"),
        ("log(y) ~ x + y", {}, "cannot also be a predictor"),
        ("y ~ poly(k, 3)", {}, "needs more than 3 different values"),
        ("y ~ bs(x, knots=[20])", {}, "inside the data's range"),
        ("y ~ C(a, ref='w')", {}, "not among this column's levels"),
        ("y ~ I(pi * x)", {"pi": 1}, "pi is also a column"),
        ("y ~ (1 | a) + (x | a)", {}, r"intercept already varies.*\(0 \+ x \| g\)"),
        ("y ~ (1 | w)", {"w": "p"}, "has one group"),
        ("y ~ (1 | gr(b, by=a))", {}, r"gr\(a:b, by=a\)"),
        ("y ~ x", {"x": None}, 'every row has a missing value \\(240 in "x"\\)'),
    ],
)
def test_refusals_name_the_cause(design_of, text, columns, message):
    with pytest.raises(InputError, match=message):
        design_of(text, **columns)


@pytest.mark.parametrize(("rows", "message"), [(0, "no rows"), (1, "1 usable row "), (2, "3 coefficients")])
def test_too_few_rows(frame, rows, message):
    with pytest.raises(InputError, match=message):
        learn(parse("y ~ x + z"), read_table(frame[:rows]))


def test_ill_conditioned_designs_are_not_called_collinear(reference, frame, design_of):
    powers = " + ".join(f"x{power}" for power in range(2, 11))
    filip = learn(parse(f"y ~ x + {powers}"), read_table(reference / "nist_filip.csv"))
    assert filip.predictors["mu"].X.shape == (82, 11)
    assert design_of("y ~ x * z", x=frame.x + 1e9).predictors["mu"].X.shape == (240, 4)


def test_collinearity_is_found_among_many_rows():
    x, z = np.random.default_rng(2).normal(size=(2, 600_000))
    table = read_table(pd.DataFrame({"y": x * z, "x": x, "z": z, "w": 0.1 * x + z / 3 + 7, "one": 0.1}))
    for text, message in (("y ~ x + z + w", "exactly collinear"), ("y ~ x + one", "constant")):
        with pytest.raises(InputError, match=message):
            learn(parse(text), table)


@pytest.mark.parametrize(
    ("column", "values", "notice"),
    [
        ("w", ["Aa", "AA", "B"], 'only by case or typing and are kept apart: "AA", "Aa"'),
        ("w", ["NA", "EU", "AS"], 'keeps "NA" as a label'),
        ("w", [1, 2, 3], "write C(w)"),
        ("zip", [1000, 8001, 4020], "write C(zip)"),
        ("w", ["01", "02", "10"], "read as codes"),
        ("w", [20240131, 20240201, 20240315], "If 20240131 is a date"),
    ],
)
def test_doubtful_columns_get_a_notice(design_of, caplog, column, values, notice):
    design_of(f"y ~ {column}", **{column: values * 80})
    assert notice in caplog.text


def test_an_unlabelled_total_gets_a_notice_and_clean_data_none(frame, design_of, caplog):
    design_of("y ~ x + a + k + (1 | b)")
    assert not caplog.text
    design_of("y ~ x", y=[*frame.y[:-1], frame.y[:-1].sum()])
    assert "row 240 is the sum" in caplog.text


def test_the_hash_follows_the_values_used_and_not_the_format(frame, tmp_path):
    data = frame.assign(flag=frame.z > 0, day=pd.date_range("2024-01-01", periods=240), y=frame.y.round(6))
    data.to_csv(tmp_path / "a.csv", sep=";", decimal=",", date_format="%d.%m.%Y")
    data[data.columns[::-1]].to_parquet(tmp_path / "a.parquet")
    data.to_excel(tmp_path / "a.xlsx")
    sources = [data.assign(x=0), *tmp_path.iterdir(), data.assign(k=data.k[::-1].to_numpy())]
    formula = parse("y ~ a + flag + day + (1 | k)")
    *same, other = [learn(formula, read_table(source)).data_hash() for source in sources]
    assert len(set(same)) == 1 and other != same[0]


def test_row_keys_do_not_depend_on_the_other_rows(frame):
    data = frame.assign(day=pd.date_range("2024-01-01", periods=240, freq="7h"))
    later = (data.index > 100) & (data.a != "p")
    formula = parse("y ~ a + day + (1 | k)")
    whole, part = (learn(formula, read_table(rows)) for rows in (data, data[later]))
    assert len(set(whole.row_keys())) == 240
    for keys in (part.row_keys(), encode_new_rows(part.encoding, read_table(data)).row_keys()[later]):
        np.testing.assert_array_equal(keys, whole.take(later).row_keys())


def test_an_encoding_survives_json(design_of):
    text = "log(y) ~ bs(x, df=4) + poly(z, 2) * b + (1 + x | gr(a:b, by=a)); sigma ~ C(k)"
    encoding = design_of(text, roles={"weights": "x"}).encoding
    assert from_json(Encoding, json.loads(json.dumps(to_json(encoding), allow_nan=False))) == encoding


def test_a_spreadsheets_serial_dates_get_a_notice(design_of, caplog):
    design_of("y ~ opened", opened=45_000 + np.arange(240))
    assert "If 45000 is a date" in caplog.text
