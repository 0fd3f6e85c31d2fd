import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import QUICK, line_table, model_server, post, run, saved, scored, train, uv

import hoggfit as api
from hoggfit.tracking import shipping

URI = "models:/line@champion"
NEW = pd.DataFrame(
    {"x": [0.5, 1.7, None, -1.0, 0.25], "g": ["7", "007", "NA", "NA", "unseen"], "id": list("abcde")}
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("serving"))
        Path("uv.lock").write_text("# another project's")
        Path("pyproject.toml").write_text("# another project's")
        table = saved(line_table(groups=("7", "007", "NA", "b")))
        train(table, "log(y) ~ x + (1 | g)", "--no-plots", "--models", "hierarchical", "--register", "line")
        table.unlink()
        yield Path.cwd()


@pytest.fixture(scope="module")
def expected(folder):
    return scored(URI, saved(NEW, "new.parquet"))


@pytest.fixture(scope="module")
def server(folder):
    with model_server(URI, folder) as process:
        yield process


def model_files():
    import mlflow

    return Path(mlflow.artifacts.download_artifacts(URI))


def test_the_pyfunc_gives_the_columns_and_numbers_of_predict(expected):
    import mlflow

    model = mlflow.pyfunc.load_model(URI)
    pd.testing.assert_frame_equal(model.predict(NEW), expected)
    loose = NEW.assign(g=NEW["g"].astype("category"))
    np.testing.assert_array_equal(model.predict(loose)["pred_low"], expected["pred_low"])
    narrow = model.predict(NEW, params={"prob": 0.5})
    np.testing.assert_array_equal(narrow["pred_low"], scored(URI, "new.parquet", "--prob", "0.5")["pred_low"])


def test_the_model_holds_no_pickle_no_training_rows_and_no_stray_lock(folder):
    names = {file.name for file in model_files().rglob("*") if file.is_file() and "code" not in file.parts}
    assert names - {"registered_model_meta"} == {
        *("MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt", "fit.json", "idata.nc")
    }
    assert "hoggfit" not in (model_files() / "requirements.txt").read_text()


@pytest.mark.parametrize("form", ["dataframe_records", "dataframe_split", "instances", "inputs", "csv"])
def test_every_form_of_request_gives_the_same_numbers(server, expected, form):
    rows = NEW.astype(object).where(NEW.notna(), None)
    if form == "csv":
        status, reply = post(server, NEW.to_csv(index=False), "text/csv")
    else:
        orient = {"dataframe_split": "split", "inputs": "list"}.get(form, "records")
        status, reply = post(server, {form: rows.to_dict(orient)})
    assert status == 200, reply
    served = pd.DataFrame(reply["predictions"])
    assert list(served["g"]) == list(NEW["g"])
    assert list(served["pred_status"]) == ["ok", "ok", "missing_input", "ok", "new_group"]
    pd.testing.assert_frame_equal(
        served.filter(like="pred_"), expected.filter(like="pred_"), check_exact=True
    )


def test_a_label_is_the_same_as_a_number_or_as_text(server, expected):
    rows = [{"x": 0.5, "g": label, "y": y} for label, y in [(7, 11), (7.0, None), ("7", -1), ("007", 11)]]
    _, reply = post(server, {"dataframe_records": rows})
    means = [row["pred_mean"] for row in reply["predictions"]]
    assert means[:3] == [expected["pred_mean"][0]] * 3
    assert means[3] != means[0]
    assert [row["pred_log_score"] is None for row in reply["predictions"]] == [False, True, True, False]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"dataframe_records": [{"xx": 1, "g": "b"}]}, 'no column "x". Did you mean "xx"'),
        ({"dataframe_records": [{"x": 1, "g": "b"}], "params": {"prob": 94.0}}, "between 0 and 1"),
        ({"dataframe_records": []}, 'no column "x"'),
        ({"inputs": [[1, 2]]}, 'no column "x"'),
        ({"inputs": {"x": [[1, 2]], "g": ["b"]}}, "not a table"),
        ({"inputs": "text"}, "not a table"),
    ],
)
def test_a_bad_request_gets_a_400_with_our_message(server, body, message):
    status, reply = post(server, body)
    assert status == 400
    assert message in reply["message"]


def test_a_ragged_csv_request_is_refused(server):
    status, reply = post(server, "x,g\n1,5,b\n", "text/csv")
    assert status == 400
    assert "not a CSV table" in reply["message"]


def test_the_signature_names_the_columns_as_unity_catalog_demands(folder):
    from mlflow.models import Model
    from mlflow.store._unity_catalog.registry.rest_store import UcModelRegistryStore

    UcModelRegistryStore._validate_model_signature(None, str(model_files()))
    signature = Model.load(model_files()).signature
    columns = [(each.name, each.type.name, each.required) for each in signature.inputs]
    assert columns == [("x", "double", True), ("g", "string", True), ("y", "double", False)]
    assert signature.outputs.input_names() == list(api.load(URI).predict(NEW).filter(like="pred_"))


def test_a_models_code_shadows_neither_hoggfit_nor_another_model(folder, tmp_path, monkeypatch):
    edited = shutil.copytree(shipping._PACKAGE, tmp_path / "hoggfit")
    (edited / "version.py").write_text('__version__ = "99"')
    monkeypatch.setattr(shipping, "_PACKAGE", edited)
    other = train(saved(line_table(), tmp_path / "table.csv"), "y ~ x", *QUICK)["model_uri"]
    script = """
import sys, mlflow, pandas
for model in [mlflow.pyfunc.load_model(uri) for uri in sys.argv[1:]]:
    model.predict(pandas.DataFrame({"x": [0], "g": "b"}))
    print(sys.modules[model.loader_module.partition(".")[0]].__version__)
assert "hoggfit" not in sys.modules
import hoggfit
print(hoggfit.__file__)
"""
    done = run(sys.executable, "-c", script, other, URI)
    assert done.out.split() == ["99", api.__version__, api.__file__], done.err


def test_a_model_whose_code_bears_our_name_leaves_the_import_path_alone(expected, tmp_path):
    import mlflow

    files = shutil.copytree(model_files(), tmp_path / "model")
    (code,) = (files / "code").iterdir()
    (files / "MLmodel").write_text((files / "MLmodel").read_text().replace(code.name, "hoggfit"))
    before = list(sys.path)
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(files).predict(NEW), expected)
    assert sys.path == before


@pytest.mark.slow
def test_the_model_loads_in_an_environment_of_its_own_requirements(expected, tmp_path):
    files, python = model_files(), tmp_path / "env" / "bin" / "python"
    assert run(uv(), "venv", "--python", sys.executable, tmp_path / "env").status == 0
    installed = run(uv(), "pip", "install", "--python", python, "-r", files / "requirements.txt")
    assert installed.status == 0, installed.err
    script = (
        "import sys, mlflow, pandas; model = mlflow.pyfunc.load_model(sys.argv[1]); "
        "model.predict(pandas.read_parquet(sys.argv[2])).to_parquet('out.parquet'); "
        "model.predict(pandas.read_parquet(sys.argv[2]).astype(str).assign(y='11')); "
        "print(sys.modules[model.loader_module].__file__)"
    )
    done = run(python, "-c", script, files, Path("new.parquet").absolute(), cwd=tmp_path)
    assert done.status == 0, done.err
    assert Path(done.out.strip()).is_relative_to(files)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)
