# Every target builds .venv first. Without uv on the PATH, one is installed into .tools.
UV := $(or $(shell uv --version >/dev/null 2>&1 && echo uv),.tools/bin/uv)
SYNC := $(UV) sync --locked --all-extras --inexact
BIN := .venv/bin
PORT ?= 5000

export MLFLOW_DISABLE_TELEMETRY ?= true

.PHONY: setup demo test test-slow lint ui notebook bench calibrate validate survey defaults nights

setup: $(filter .tools/%,$(UV))
	$(SYNC)

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/python -m pip install --quiet uv

demo: setup
	$(BIN)/python src/train.py --config data/claims.toml

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-slow: setup
	$(BIN)/pytest -m slow $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# One worker and no job runner: 0.4 GB in place of 2.3 GB.
ui: setup
	$(BIN)/hoggfit repair
	MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false $(BIN)/mlflow ui --workers 1 --port $(PORT)

notebook: setup
	$(BIN)/marimo edit --no-sandbox notebooks/demo.py

bench: setup
	$(SYNC) --group bench
	$(BIN)/python benchmarks/bench.py $(ARGS)

calibrate: setup
	$(BIN)/python tests/calibrate.py $(ARGS)

validate: setup
	$(BIN)/python tests/validate.py $(ARGS)

survey: setup
	$(SYNC) --group survey
	$(BIN)/python benchmarks/survey.py $(ARGS)

defaults: setup
	$(BIN)/python tests/defaults.py $(ARGS)

nights: setup
	$(BIN)/python benchmarks/nights.py $(ARGS)
