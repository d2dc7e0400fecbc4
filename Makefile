PYTHON ?= python3
BIN := .venv/bin
TWO_WORKERS := -n 2 --dist worksteal
# Compiling every module would take most of an install's time, so only what is imported is compiled.
PIP_INSTALL := $(BIN)/python -m pip install --no-compile --editable
COMPILE := $(BIN)/python -c "import leyden.cli.commands, timm, wandb"
# Container images often set this, and every process would then compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-slow test-floors test-gpu lint stress bench bench-scaling install

demo: .venv/runs
	$(BIN)/python cli.py fit --config nmt.yaml

test: install
	$(BIN)/python -m pytest -m "not slow and not gpu" $(TWO_WORKERS)

test-slow: install
	$(BIN)/python -m pytest -m "slow and not exhaustive" $(TWO_WORKERS)

test-all: test test-slow
	$(BIN)/python -m pytest -m "exhaustive and not alone" $(TWO_WORKERS)
	$(BIN)/python -m pytest -m "exhaustive and alone"

# `make test` in an environment of its own, with the lowest versions that pyproject.toml allows.
test-floors:
	$(PYTHON) -m venv --clear .venv-floors
	$(PYTHON) tests/floors.py > .venv-floors/floors.txt
	.venv-floors/bin/python -m pip install --no-compile -c .venv-floors/floors.txt -e ".[dev]"
	.venv-floors/bin/python -m pytest -m "not slow and not gpu" $(TWO_WORKERS)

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
	$(BIN)/python -m tests.stress $(if $(KILLS),--kills $(KILLS))

install: .venv/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Only what the commands need.
.venv/runs: pyproject.toml | $(BIN)/python
	$(PIP_INSTALL) .
	$(COMPILE)
	touch $@

# That, and the tools and reference scorers of the tests.
.venv/installed: pyproject.toml | $(BIN)/python
	$(PIP_INSTALL) ".[dev]"
	$(COMPILE)
	touch .venv/runs $@
