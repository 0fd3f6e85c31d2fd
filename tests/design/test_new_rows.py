from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hoggfit.design import encode_new_rows, learn, parse
from hoggfit.errors import InputError
from hoggfit.table import ReadOptions, read_table
from hoggfit.terms.status import is_unusable


def apply(design, **columns):
    return encode_new_rows(design.encoding, read_table(pd.DataFrame(columns)))


def flags(status):
    return [
        "+".join(n for n, flag in zip(status, row, strict=True) if flag)
        for row in zip(*status.values(), strict=True)
    ]


def test_bad_rows_are_flagged_and_the_rest_are_scored(design_of, caplog):
    x = [2, None, 0, "oops", np.inf, 500, 1e-9, 2, 2]
    new = apply(design_of("y ~ log(x) + a"), x=x, a=[*"qqqqqqq", "w", None])
    assert flags(new.status) == [
        "",
        *["missing_input"] * 4,
        *["extrapolated"] * 2,
        "unknown_level",
        "missing_input",
    ]
    predictor = new.predictors["mu"]
    assert predictor.X[0].tolist() == [1, np.log(2), 1, 0]
    unusable = is_unusable(predictor.status)
    assert unusable.sum() == 6 and not predictor.X[unusable].any()
    assert new.y is None and '"oops" (row 4)' in caplog.text


def test_new_labels_share_a_code_and_a_new_district_keeps_its_region(design_of):
    new = apply(design_of("y ~ (1 | a/b)"), a=["X", "X", "Y", "q", None], b=["u", "u", "u", "new", "u"])
    region, district = new.predictors["mu"].groups
    assert (region.codes.tolist(), region.new_levels) == ([3, 3, 4, 1, -1], ("X", "Y"))
    assert [district.new_levels[code - 6] for code in district.codes[:4]] == ["X:u", "X:u", "Y:u", "q:new"]
    assert flags(new.status) == ["new_group"] * 4 + ["missing_input"]


def test_a_new_group_takes_the_class_of_its_own_row(frame, design_of):
    design = design_of("y ~ (1 | gr(g, by=a))", g=frame.a + frame.b)
    new = apply(design, g=["X", "X", "X", "pu"], a=["q", "r", "unseen", "p"])
    group = new.predictors["mu"].groups[0]
    assert [group.by_levels[group.by_codes[code]] for code in group.codes[[0, 1, 3]]] == ["q", "r", "p"]
    assert flags(new.status) == ["new_group", "new_group", "unknown_level", ""]


def test_a_model_is_flagged_only_for_what_it_uses(design_of):
    new = apply(design_of("y ~ x + (1 | a); sigma ~ z"), x=[2], a=["new"], z=[None])
    assert flags(new.status_for([replace(new.predictors["mu"], groups=())])) == [""]
    assert flags(new.status_for([new.predictors["mu"]])) == ["new_group"]
    assert flags(new.status) == ["missing_input+new_group"]


def test_a_curves_own_columns_are_flagged(design_of):
    new = apply(design_of("y ~ exp(-r * x); r ~ 1"), x=[2, None, 90])
    assert flags(new.status) == ["", "missing_input", "extrapolated"]


def test_group_labels_match_across_types(design_of, caplog):
    design = design_of("y ~ (1 | g)", g=["7", "007", "NA", "EU"] * 60)
    group = (
        apply(design, g=pd.Series([7, 7.0, " 7 ", "007", "NA", "07"], dtype=object))
        .predictors["mu"]
        .groups[0]
    )
    assert [(group.levels + group.new_levels)[code] for code in group.codes] == [
        "7",
        "7",
        "7",
        "007",
        "NA",
        "07",
    ]
    assert 'has "07", which is taken as new' in caplog.text


@pytest.mark.parametrize("trained", [[True, False], ["yes", "no"], [1, 0]])
@pytest.mark.parametrize("given", [[True, False], ["Y", "N"], [1.0, 0.0], ["TRUE", "FALSE"]])
def test_truth_values_match_in_any_spelling(design_of, trained, given):
    new = apply(design_of("y ~ w", w=trained * 120, y=trained[::-1] * 120), w=given, y=given)
    assert new.predictors["mu"].X[:, 1].tolist() == new.y.tolist() == [1, 0]


def test_a_column_keeps_its_training_kind(design_of):
    new = apply(design_of("y ~ x + w", w=["1", "2", "3+"] * 80), x=["2.5", " 3 "], w=[2, 1])
    assert new.predictors["mu"].X.tolist() == [[1, 2.5, 1, 0], [1, 3, 0, 0]]


def test_a_lone_ambiguous_cell_is_read_as_in_training(design_of, caplog):
    design = design_of(
        "y ~ x + day", x=["1,5", "2,5", "1.200,5"] * 80, day=["31/01/2024", "01/03/2024"] * 120
    )
    assert apply(design, x=["1.100"], day=["01/02/2024"]).predictors["mu"].X.tolist() == [[1, 1100, 1]]
    assert "as in training" in caplog.text
    with pytest.raises(InputError, match="--decimal"):
        apply(design_of("y ~ x"), x=["1,100"])


def test_exposure_is_needed_but_response_and_weights_are_not(design_of):
    design = design_of("y ~ z", roles={"exposure": "x", "weights": "k"})
    new = apply(design, z=[0, 0], x=[2, None])
    assert (list(new.data), flags(new.status)) == (["exposure"], ["", "missing_input"])
    with pytest.raises(InputError, match='no column "x"'):
        apply(design, z=[0])


def test_a_spline_continues_as_a_straight_line(design_of):
    design = design_of("y ~ bs(x, df=5)")
    edge = design.encoding.variables["x"].high
    basis = apply(design, x=edge + np.array([-1e-7, 0, 10, 20])).predictors["mu"].X
    np.testing.assert_allclose((basis[3] - basis[2]) / 10, (basis[1] - basis[0]) / 1e-7, atol=1e-5)


def test_a_row_is_encoded_alone_as_in_a_batch(frame):
    formula = parse("y ~ poly(x, 3) + bs(z, df=4) * b + scale(k) + (1 + x | a/c)")
    encoding = learn(formula, read_table(frame[:200])).encoding
    rows = frame[200:].astype(object)
    rows.iloc[3, 1], rows.iloc[5, 3], rows.iloc[7, 4], rows.iloc[9, 3] = "n/a", "new", "new", "NA"
    batch = encode_new_rows(encoding, read_table(rows))
    for index in range(12):
        alone, within = (
            encode_new_rows(encoding, read_table(rows[index : index + 1])),
            batch.take(np.array([index])),
        )
        np.testing.assert_array_equal(alone.predictors["mu"].X, within.predictors["mu"].X)
        assert flags(alone.status) == flags(within.status)
        for one, other in zip(alone.predictors["mu"].groups, within.predictors["mu"].groups, strict=True):
            assert (one.codes.tolist(), one.Z.tolist()) == (other.codes.tolist(), other.Z.tolist())


def test_no_rows_give_an_empty_design(frame, design_of):
    encoding = design_of("y ~ bs(x, df=4) + a + (1 | gr(a:b, by=a))").encoding
    assert encode_new_rows(encoding, read_table(frame[:0])).predictors["mu"].X.shape == (0, 7)


def test_what_was_missing_in_training_is_missing_in_new_rows(frame):
    design = learn(parse("y ~ x"), read_table(frame, ReadOptions(missing="-999")))
    assert flags(apply(design, x=[-999, 2]).status) == ["missing_input", ""]
