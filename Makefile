PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench bench-features

demo: .venv/runtime
	$(BIN)/gapbatch demo

test: .venv/dev
	$(BIN)/pytest -n auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/bench
	@$(BIN)/python -m benchmarks.compare $(ARGS)

bench-features: .venv/dev
	@$(BIN)/python -m benchmarks.features $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	$(BIN)/python -m compileall -q gapbatch
	touch $@

.venv/bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[duckdb]"
	$(BIN)/python -m compileall -q gapbatch
	touch $@ .venv/runtime

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	$(BIN)/python -m compileall -q gapbatch
	touch $@ .venv/runtime .venv/bench
