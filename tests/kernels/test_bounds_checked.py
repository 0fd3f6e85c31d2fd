"""The kernels with every index checked. Numba reads that setting once, so this file runs as a script."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from ladders import every_response, fit, problem

from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.centre import find_centre, first_point
from hoggfit.inference.density import Density
from hoggfit.kernels.row_kernels import CHUNK, OverDraws
from hoggfit.kernels.trace import tape_of
from hoggfit.model.recipe import Recipe

ROWS = 2 * CHUNK + 37
# g, h and c have few levels, and k has many.
STRUCTURES = {
    "ungrouped": ("normal ~ x + t + c", "normal"),
    "many-level category": ("normal ~ x + k", "normal"),
    "small groupings": ("normal ~ x + (1 + x | g) + (1 | h)", "hierarchical"),
    "width 1": ("normal ~ x + (1 | k)", "hierarchical"),
    "width 2": ("normal ~ x + (1 + x | k)", "hierarchical"),
    "width 3": ("normal ~ x + (1 + x + t | k)", "hierarchical"),
    "independent slopes": ("normal ~ x + (1 + x || k)", "hierarchical"),
    "nested": ("normal ~ x + (1 | g/h/c)", "hierarchical"),
    "crossed": ("normal ~ x + (1 + x | k) + (1 | g:h) + (1 | c)", "hierarchical"),
    "own sds": ("normal ~ x + (1 | c) + (1 + x | gr(c:g, by=c))", "hierarchical"),
    "sigma with groups": ("normal ~ x + (1 + x | k); sigma ~ x + (1 | k)", "heteroscedastic+hierarchical"),
    "thresholds": ("ordinal ~ x + (1 | k)", "ordinal+hierarchical"),
    "cases": ("weibull ~ x", "weibull", {"right_censored": "end"}),
}


def fit_structure(name):
    """Samples, and runs the diagnostics and LOO."""
    formula, model, options, *_ = *STRUCTURES[name], {}
    record = fit(every_response(ROWS), formula, model, draws=200, **options).summary()
    assert np.isfinite([record["elpd_loo"], record["rhat_max"], record["ess_min"]]).all()


def grouped_model():
    formula, name = STRUCTURES["width 2"]
    return problem(every_response(ROWS), formula, models=name).builder.build(Recipe.parse(name))


def code_past_the_last_level():
    model = grouped_model()
    arrangement, (term,) = Arrangement(model), model.varying
    sound = find_centre(arrangement, first_point(arrangement, model.start)).density
    faulty = replace(term, codes=np.append(term.codes[:-1], len(term.levels)))
    Density(Arrangement(replace(model, varying=(faulty,))), sound.whitening)(sound.origin)


def row_past_the_last():
    model = grouped_model()
    scalars = {name: np.ones(3) for name in model.scalars}
    kernel = OverDraws(tape_of(model.likelihood), model.likelihood.predictors, scalars, model.data, 3)
    kernel(ROWS - 1, np.zeros((1, 2, 3)))


FAULTS = {fault.__name__: fault for fault in (code_past_the_last_level, row_past_the_last)}


def outcome(run, *arguments):
    try:
        run(*arguments)
    except Exception as error:
        return repr(error)
    return "ran"


@pytest.fixture(scope="module")
def outcomes():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_structure_stays_within_bounds(outcomes):
    assert {name: outcomes[name] for name in STRUCTURES} == dict.fromkeys(STRUCTURES, "ran")


def test_an_index_out_of_bounds_is_caught(outcomes):
    caught = repr(IndexError("index is out of bounds"))  # Numba's words, and not NumPy's
    assert {name: outcomes[name] for name in FAULTS} == dict.fromkeys(FAULTS, caught)


if __name__ == "__main__":
    found = {name: outcome(fit_structure, name) for name in STRUCTURES}
    print(json.dumps(found | {name: outcome(fault) for name, fault in FAULTS.items()}))
