# The system's Python, if it is the same version as `python3` and can make a venv. A distribution's build is optimised,
# and runs Python code about a quarter faster than a plain one, such as pyenv's.
VERSION := -c 'import ensurepip, sys; print(*sys.version_info[:2])'
PYTHON ?= $(shell test "$$(/usr/bin/python3 $(VERSION) 2>&1)" = "$$(python3 $(VERSION))" && echo /usr/bin/python3 || echo python3)
BIN := .venv/bin
VENV := $(PYTHON) -m venv
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check
PIP := $(INSTALL) --quiet -c constraints.txt
PYTEST := $(BIN)/python -m pytest

.PHONY: demo ui kernels test test-ui test-cluster test-install test-spark test-mysql lint bench calibration

demo: .venv/.installed
	$(BIN)/synfid demo demo

ui: demo
	$(BIN)/synfid ui --config demo/synfid.yaml

# Compiled once, before tests that run side by side would each do it.
kernels: .venv/.installed-dev
	$(BIN)/python -m tests.kernels

# Two test processes fill two cores, so the numeric libraries' own threads would only wait for each other.
test: kernels
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(PYTEST) -n 2 --dist worksteal

test-ui: .venv/.installed-dev
	$(PYTEST) -m browser -n 2 --dist loadgroup

test-cluster: .venv/.installed-dev
	$(PYTEST) -m cluster

test-install: .venv/.installed-dev
	$(PYTEST) -m install

test-spark: .venv/.installed-dev
	$(PIP) pyspark
	$(PYTEST) -m spark

test-mysql: .venv/.installed-dev
	$(PYTEST) -m mysql

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks.engine
	$(BIN)/python -m benchmarks.windows
	$(BIN)/python -m benchmarks.pipeline
	$(BIN)/python -m benchmarks.evaluation
	$(BIN)/python -m benchmarks.sampling
	$(BIN)/python -m benchmarks.shards --millions 5
	$(BIN)/python -m benchmarks.causes
	$(BIN)/python -m benchmarks.linking
	$(BIN)/python -m benchmarks.linking_accuracy
	$(BIN)/python -m benchmarks.disclosure --parts speed
	$(BIN)/python -m benchmarks.histories --parts speed wide
	$(BIN)/python -m benchmarks.other_generators
	$(BIN)/python -m benchmarks.sql

calibration: .venv/.installed-dev
	$(BIN)/python -m benchmarks.decisions
	$(BIN)/python -m benchmarks.probes
	$(BIN)/python -m benchmarks.invariants
	$(BIN)/python -m benchmarks.disclosure
	$(BIN)/python -m benchmarks.histories
	$(BIN)/python -m benchmarks.calibration
	$(BIN)/python -m benchmarks.linking_accuracy --parts alarms --tables 20

.venv/.installed: pyproject.toml constraints.txt
	$(VENV) .venv
	$(PIP) -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(PIP) -e '.[dev,cluster]'
	touch $@
