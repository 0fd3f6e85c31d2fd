"""Names are known in one place. `make lint` checks the imports."""

import ast
from pathlib import Path

import pytest

import hoggfit
from hoggfit.distributions.family import all_parameters, families
from hoggfit.distributions.parameter import LOCATION
from hoggfit.terms.factor import factor_kinds
from hoggfit.terms.term import term_kinds

SOURCE = Path(hoggfit.__file__).parent
# The same words in another sense: a prior's shape and arguments, a parameter's kind, an expression's power.
HOMONYMS = {"kernels/priors.py", "model/pymc_model.py"}, {("workflow/plan.py", "shape")}
HOMONYMS[1].update(
    (file, "power")
    for file in ("formula/syntax.py", "formula/transform.py", "posterior/means.py", "terms/products.py")
)


def words_branched_on(source):
    """The strings that a comparison, a pattern, an index or a look-up uses."""
    for node in ast.walk(ast.parse(source)):
        is_look_up = isinstance(node, ast.Call) and getattr(node.func, "attr", "") in (
            "get",
            "startswith",
            "pop",
        )
        if is_look_up or isinstance(node, ast.Compare | ast.MatchValue | ast.Subscript):
            yield from (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))


@pytest.mark.parametrize(
    ("home", "names"),
    [
        ("distributions", {*families(), *all_parameters(), LOCATION}),
        ("terms", {*term_kinds(), *factor_kinds()}),
    ],
)
def test_no_other_package_branches_on_their_names(home, names):
    files = {file.relative_to(SOURCE).as_posix(): file for file in SOURCE.rglob("*.py")}
    found = {
        (name, word)
        for name, file in files.items()
        if not name.startswith(home) and name not in HOMONYMS[0]
        for word in words_branched_on(file.read_text(encoding="utf-8"))
        if word in names
    }
    assert found - HOMONYMS[1] == set()


def test_a_branch_would_be_seen():
    source = 'a = b == "sigma"; c = d["nu"]; e = f.get("phi"); g = h in ("beta", "gamma"); i = "text"'
    assert set(words_branched_on(source)) == {"sigma", "nu", "phi", "beta", "gamma"}
