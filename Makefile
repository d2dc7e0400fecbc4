PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all test-slow lint stress install

demo: install
	$(BIN)/python cli.py fit --config nmt.yaml

test: install
	$(BIN)/python -m pytest -m "not slow" -n 2 --dist worksteal

test-slow: install
	$(BIN)/python -m pytest -m slow

test-all: test test-slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

stress: install
	$(BIN)/python -m tests.stress

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@
