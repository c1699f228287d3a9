PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: run test check bench

run: .venv/run
	$(BIN)/flowgain serve $(FILES)

# The browser tests run alone, since a server and Chromium already fill two cores.
test: .venv/dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --ignore=tests/e2e
	$(BIN)/python -m pytest tests/e2e

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/dev
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks $(PARTS)

.venv/run: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: .venv/run
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
