import ast
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hoggfit.formula
from hoggfit.design import encode_new_rows, learn, parse
from hoggfit.errors import InputError
from hoggfit.formula.transform import Transform
from hoggfit.table import read_table
from hoggfit.terms.products import product_name

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=600)
atoms = st.sampled_from(["x", "z", "a", "b", "k", "`x`", "0", "1", "2", "1e999", "pi", "'p'", "sigma", "r"])
calls = ["", "I", "log", "exp", "C", "poly", "bs", "scale", "gr", "open", "-"]
signs = ["+", "+", "-", "*", ":", "/", "^", "|", "||", ">", ",", ", df=", ", by=", ", ref=", ", knots="]
pieces = st.recursive(
    atoms,
    lambda inner: (
        st.builds("{}({})".format, st.sampled_from(calls), inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from(signs), inner)
    ),
    max_leaves=5,
)
formulas = st.one_of(
    st.text(max_size=30),
    st.text("xy ~+-*:|()`;,=1.", max_size=15),
    st.builds("y ~ {}".format, pieces),
    st.builds("{} ~ c".format, pieces),
    st.builds("y ~ r * {}; r ~ {}".format, pieces, pieces),
)


@seeded
@given(text=formulas)
def test_any_text_gives_a_finite_design_or_a_clear_error(frame, text):
    try:
        design = learn(parse(text), read_table(frame))
    except InputError as error:
        assert str(error).startswith(("Formula, character", "The formula", "DataFrame"))
    else:
        again = encode_new_rows(design.encoding, read_table(frame))
        assert np.isfinite(design.y).all()
        for name, predictor in design.predictors.items():
            assert np.isfinite(predictor.X).all()
            np.testing.assert_array_equal(again.predictors[name].X, predictor.X)


@pytest.mark.parametrize(
    "code",
    [
        "open('{}', 'w')",
        "I(__import__('os').mkdir('{}'))",
        "I(np.save('{}', x))",
        "{{open('{}', 'w')}}",
        "`open('{}', 'w')`",
        "bs(x, df=open('{}', 'w'))",
        "I(x.tofile('{}'))",
    ],
)
def test_code_in_a_formula_is_not_run(frame, tmp_path, code):
    with pytest.raises(InputError):
        learn(parse("y ~ " + code.format(tmp_path / "ran")), read_table(frame))
    assert not list(tmp_path.iterdir())


def test_the_package_never_evaluates_text():
    trees = [ast.parse(path.read_bytes()) for path in Path(hoggfit.formula.__file__).parent.glob("*.py")]
    names = {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
    assert not names & {"eval", "exec", "compile", "__import__"}


@pytest.mark.parametrize(
    ("text", "underlined", "advice"),
    [
        ("y ~ x + * z", "*", "expected a column name"),
        ("y ~ claim amount", "amount", "back-quotes"),
        ("y = x", "=", '"~"'),
        ("y ~ x^2", "x^2", "I(x^2)"),
        ("y ~ x**2", "x**2", "I(x^2)"),
        ("y ~ x*x", "x*x", "I(x^2)"),
        ("y ~ x/1000", "1000", "inside I()"),
        ("y ~ x - z", "z", "I(a - b)"),
        ("y ~ x > 3", "x > 3", "I(x > 3)"),
        ("y ~ x:offset(log(e))", "offset(log(e))", "only be added"),
        ("cbind(s, f) ~ x", "cbind(s, f)", "--trials"),
        ("y ~ np.log(x)", "np.log(x)", "Did you mean log()?"),
        ("y ~ x + 1 | g", "x + 1 | g", "in brackets"),
        ("y ~ x * (1 | g)", "1 | g", "only be added"),
        ("y ~ (1 | log(g))", "log(g)", "groups are columns"),
        ("y ~ poly(x, 2.5)", "2.5", "whole number"),
        ("y ~ bs(x, dof=5)", "dof=5", "df, knots, degree"),
        ("y ~ .", ".", "Name each predictor"),
        ("y ~ x; sgma ~ x", "sgma", "neither a likelihood's parameter"),
        ("y ~ x; sigma ~ x; sigma ~ z", "sigma", "two statements"),
        ("y ~ x; log(sigma) ~ x", "log(sigma)", "starts with a parameter"),
        ("0 * y ~ x", "0 * y", "the same whatever"),
    ],
)
def test_errors_point_at_the_place(text, underlined, advice):
    with pytest.raises(InputError) as raised:
        parse(text)
    message, shown, marker = str(raised.value).splitlines()
    assert "".join(letter for letter, mark in zip(shown, marker, strict=False) if mark == "^") == underlined
    assert advice in message


def test_an_open_bracket_is_pointed_out():
    with pytest.raises(InputError, match="close the bracket at character 9, but the formula ends"):
        parse("y ~ x + (1 | g")


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a*b - a", "Intercept b a:b"),
        ("-1 + a + b:a + a:b", "a b:a"),
        ("a/b/c + 0", "a a:b a:b:c"),
        ("(a + b + c)^2 - 1", "a b c a:b a:c b:c"),
        ("(a + b):x + Sepal.Length", "Intercept Sepal.Length a:x b:x"),
    ],
)
def test_terms_expand_as_in_r(right, terms):
    assert [
        product_name(each) for each in parse(f"y ~ {right}").sides["mu"][0].matrix.products
    ] == terms.split()


def test_a_curve_computes_the_same_in_numpy_and_pytensor():
    import pytensor.tensor as pt

    formula = parse("y ~ -u^2 + 2^-t * exp(-z * t) / 4 + (t == 2) * sin(pi / 2); u + z ~ 1; sigma ~ t")
    assert (formula.locations, formula.curve_columns, formula.states_a_fan) == (("u", "z"), ("t",), True)
    t = np.array([1.0, 2.0])
    expected = -9 + 0.5**t * np.exp(-0.5 * t) / 4 + [0, 1]
    np.testing.assert_allclose(formula.curve.evaluate({"u": 3.0, "z": 0.5, "t": t}), expected)
    z = pt.dscalar()
    symbolic = formula.curve.evaluate({"u": 3.0, "z": z, "t": pt.as_tensor(t)}, pt)
    np.testing.assert_allclose(symbolic.eval({z: 0.5}, mode="FAST_COMPILE"), expected)


@pytest.mark.parametrize(
    "left",
    ["log(y)", "log10(y + 1)", "sqrt(y)", "I(1 / y)", "3 - y / 2", "exp(-y)", "log1p(y)^2", "-2 / (y + 1)^3"],
)
def test_a_transformed_response_inverts_and_has_the_right_jacobian(left):
    formula, y, step = parse(f"{left} ~ x"), np.array([0.3, 1.0, 4.0]), 1e-6
    transform = formula.transform
    slope = (formula.left.evaluate({"y": y + step}) - formula.left.evaluate({"y": y - step})) / (2 * step)
    assert formula.response.text == "y"
    np.testing.assert_allclose(transform.forward(y), formula.left.evaluate({"y": y}))
    np.testing.assert_allclose(transform.inverse(transform.forward(y)), y)
    np.testing.assert_allclose(transform.log_jacobian(y), np.log(np.abs(slope)), atol=1e-8)
    assert transform.increasing == (slope[0] > 0)


def test_a_ratio_is_a_response_of_its_own():
    formula = parse("log(100 * claims / exposure) ~ x")
    assert formula.response.text == "claims / exposure"
    assert formula.transform == Transform((("multiply", 100.0),)).then_log()
    assert parse("I(log((y))) ~ x").transform.is_log and parse("y / 1000 ~ x").transform.is_affine


def test_suggested_formulas_keep_the_rest():
    formula = parse("`a;b` ~ 0 + log(`x 1`) * C(k, ref=10) + (1 | g/h); sigma ~ z")
    assert formula.with_term("w") == "`a;b` ~ 0 + log(`x 1`) * C(k, ref=10) + (1 | g/h) + w; sigma ~ z"
    assert formula.with_instead("x 1", "bs(`x 1`, df=5)") == (
        "`a;b` ~ 0 + bs(`x 1`, df=5) + C(k, ref=10) + bs(`x 1`, df=5):C(k, ref=10) + (1 | g / h); sigma ~ z"
    )
