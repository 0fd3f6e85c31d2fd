"""What released versions stored still opens, whole. Never regenerate these: a new format gets new folders."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ladders import every_response, fit

from hoggfit.bundle import Bundle
from hoggfit.errors import InputError
from hoggfit.posterior import Fit, load_fit, store

STORED = Path(__file__).parent / "stored"
MODELS = sorted(file.parent for file in STORED.glob("*/expected.csv"))
MEANS = ["pred_mean", "pred_mean_low", "pred_mean_high", "pred_log_score"]


def scored(model, expected):
    return model.predict(expected.loc[:, ~expected.columns.str.startswith("pred_")], allow_failed=True)


@pytest.mark.parametrize("folder", MODELS, ids=lambda path: path.name)
def test_fits_stacks_and_segments_predict_as_they_did(folder, tmp_path):
    model, expected = Bundle.read(folder).load(), pd.read_csv(folder / "expected.csv")
    found = scored(model, expected)
    # Format 1's release simulated new groups and quantiles, which are now integrated. The draws are the same.
    is_first = folder.name.startswith("v1")
    exact = MEANS if is_first else list(expected.columns)
    known = (expected["pred_status"] != "new_group") | (not is_first)
    pd.testing.assert_frame_equal(
        found.loc[known, exact], expected.loc[known, exact], rtol=1e-6, check_dtype=False
    )
    assert list(found["pred_status"]) == list(expected["pred_status"])
    # Two standard errors of a share, simulated from these few draws.
    np.testing.assert_allclose(found["pred_pit"], expected["pred_pit"], atol=model.n_draws**-0.5)

    Bundle.read(folder).write(tmp_path)
    pd.testing.assert_frame_equal(scored(Bundle.read(tmp_path).load(), expected), found)


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("file", sorted(STORED.glob("v1*/**/fit.json")), ids=lambda path: path.parent.name)
def test_no_figure_of_format_1_is_lost(file):
    record, summary = json.loads(file.read_text())["record"], load_fit(file.parent).summary()
    assert [key for key in record if not is_within(record[key], summary.get(key))] == []


def test_loading_reads_neither_the_formula_nor_the_name(tmp_path):
    data = every_response()
    fitted = fit(data, "normal ~ bs(x) + c + (1 | g)", "heteroscedastic+hierarchical")
    fitted.save(tmp_path)
    document = store.read_document(tmp_path)
    document["name"] = document["encoding"]["formula"]["text"] = "a syntax ?? of the future"
    store.write_document(tmp_path, document)
    pd.testing.assert_frame_equal(Fit.load(tmp_path).predict(data), fitted.predict(data))

    document["specification"]["likelihood"]["link"] = "cauchit"
    store.write_document(tmp_path, document)
    with pytest.raises(InputError, match='link "cauchit", which this hoggfit lacks'):
        Fit.load(tmp_path)
