import pytest
from harness import SERVER_FILES, all_runs, client, http_server


@pytest.fixture(scope="session")
def tracking_server(tmp_path_factory):
    """A real MLflow server that proxies its artifacts. It takes seconds to start, so tests share it."""
    home = tmp_path_factory.mktemp("tracking")
    with http_server("mlflow", "server", "--backend-store-uri", "sqlite:///mlflow.db", cwd=home) as server:
        server.files = home / "mlartifacts"
        yield server


@pytest.fixture(params=["embedded", "server"])
def store(request, scratch, monkeypatch):
    """An empty store of each kind. Gives the server's process, if there is one."""
    if request.param == "embedded":
        yield None
        return
    server = request.getfixturevalue("tracking_server")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
    monkeypatch.setenv(SERVER_FILES, str(server.files))
    direct = client()
    yield server
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_TIMEOUT", raising=False)
    for model in direct.search_registered_models():
        direct.delete_registered_model(model.name)
    for experiment in direct.search_experiments(filter_string="name != 'Default'"):
        direct.rename_experiment(experiment.experiment_id, f"used {experiment.experiment_id}")
        direct.delete_experiment(experiment.experiment_id)
    for run in all_runs():
        direct.delete_run(run.info.run_id)
