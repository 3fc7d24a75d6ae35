# Each target sets up what it needs in $(VENV), from Python 3.15 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench
.PRECIOUS: $(VENV)/with-%

demo: $(VENV)/installed
	$(BIN)/netsieve demo --overwrite

test: $(VENV)/with-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/with-bench
	for name in engine papers survey interfaces reading defaults by_hand scaling; do $(BIN)/python -m benchmarks.$$name || exit; done

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/with-%: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
