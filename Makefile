PYTHON ?= python3
BIN := .venv/bin
TWO_WORKERS := -n 2 --dist worksteal

.PHONY: demo test test-all test-slow test-gpu lint stress bench bench-scaling install

demo: install
	$(BIN)/python cli.py fit --config nmt.yaml

test: install
	$(BIN)/python -m pytest -m "not slow and not gpu" $(TWO_WORKERS)

test-slow: install
	$(BIN)/python -m pytest -m "slow and not alone" $(TWO_WORKERS)
	$(BIN)/python -m pytest -m "slow and alone"

test-all: test test-slow

test-gpu: install
	$(BIN)/python -m pytest -m gpu tests/gpu
	$(BIN)/python -m benchmarks.gpu

# ROWS="kg_rank framework" measures only those.
bench: install
	$(BIN)/python -m benchmarks $(ROWS)

bench-scaling: install
	$(BIN)/python -m benchmarks.scaling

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
