PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
LOWEST := .venv-lowest
BENCH := .venv-bench
BENCHMARKS := interval_coverage clinic_coverage regression_coverage survival_coverage survival release_errors clustered_tests subgroup_gaps reader_studies site_pooling monitoring nih masks ct_run lesions structures dicom detection pictures duplicates tables startup first_run scale

.PHONY: run tour test test-full test-lowest test-cluster lint format docs bench

run: $(VENV)/.installed
	$(BIN)/medassay run

tour: $(VENV)/.installed
	$(BIN)/medassay run --tour

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m "not slow and not slurm"

test-full: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m "not slurm"

# The same tests on the lowest version of each library that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python tests/lowest_versions.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/constraints.txt --editable '.[dev,cluster]'
	$(LOWEST)/bin/python -m pip install --quiet --no-deps medmnist
	$(LOWEST)/bin/pytest -q -n auto --maxprocesses 4 -m "not slow and not slurm"

# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
test-cluster: $(VENV)/.installed-dev
	unshare --net --uts -- tests/slurm.sh $(BIN)/pytest -q -m slurm

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules examples

format: $(VENV)/.installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/snakefmt Snakefile rules examples

# The config's schema and the manual's tables of keys and metrics are generated from the code.
docs: $(VENV)/.installed
	$(BIN)/python tools/generate_docs.py

# Runs them all, and fails if any missed a target. One alone: make bench BENCHMARKS=startup
bench: $(BENCH)/.installed
	@missed=0; for name in $(BENCHMARKS); do $(BENCH)/bin/python benchmarks/$$name.py || missed=1; done; exit $$missed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "medassay needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,cluster]'
	@# The tests' oracle. Its evaluator and export work without PyTorch, which it would otherwise bring.
	$(INSTALL) --no-deps medmnist
	@touch $(VENV)/.installed $@

$(BENCH)/.installed: pyproject.toml constraints.txt benchmarks/requirements.txt
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/python -m pip install --quiet --constraint constraints.txt --editable . --requirement benchmarks/requirements.txt
	$(BENCH)/bin/python -m pip install --quiet --constraint constraints.txt --no-deps medmnist panoptica==2.1.7 lifelines==0.30.3
	@touch $@
