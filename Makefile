PYTHON ?= python3.11
VENV ?= .venv
NAME ?= bagged_rf
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

# These reach the recipes through the environment, so the shell never reads a path as a command.
export OZONELAB_NAME := $(value NAME)
export OZONELAB_DATA := $(value DATA)
unexport NAME DATA

.PHONY: experiment ui setup test test-slow lint reference bench

experiment: $(VENV)/.has-runtime
	@$(BIN)/ozonelab run "$$OZONELAB_NAME" $${OZONELAB_DATA:+--data "$$OZONELAB_DATA"} $(ARGS)

ui: $(VENV)/.has-runtime
	@$(BIN)/ozonelab ui $(if $(filter command line,$(origin NAME)),"$$OZONELAB_NAME") $(ARGS)

setup: $(VENV)/.has-runtime

test: $(VENV)/.has-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow" $(ARGS)

test-slow: $(VENV)/.has-dev
	$(BIN)/pytest -q -m slow $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reference: $(VENV)/.has-runtime
	$(BIN)/python docs/make_reference.py > docs/reference.md
	$(BIN)/ozonelab schema > experiments/schema.json

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

# TORCH=cpu takes PyTorch's own CPU build, which spares Linux about 3 GB of CUDA libraries.
$(VENV)/.has-runtime: pyproject.toml constraints.txt
	@echo "Installing into $(VENV). The first time takes a few minutes." >&2
	@test -x $(BIN)/pip || $$(command -v $(PYTHON) || echo python3) -m venv $(VENV)
	@$(if $(filter cpu,$(TORCH)),$(INSTALL) --no-deps --index-url https://download.pytorch.org/whl/cpu torch >&2)
	@$(INSTALL) --editable . >&2
	@touch $@

$(VENV)/.has-dev: $(VENV)/.has-runtime
	@$(INSTALL) --editable ".[dev,server,pretrained]" >&2
	@touch $@

$(VENV)/.has-bench: $(VENV)/.has-runtime
	@$(INSTALL) --editable ".[bench]" >&2
	@touch $@
