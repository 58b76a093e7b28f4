PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(shell find src -name '*.py')

.PHONY: install demo test conformance benchmark

install: .venv/.everything .venv/.kernels

demo: .venv/.base .venv/.kernels
	$(BIN)/secateur demo

test: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder

conformance: install
	$(BIN)/pytest -m large

benchmark: install
	$(BIN)/python benchmarks/checking.py
	$(BIN)/python benchmarks/scaling.py ../shared/conformance
	$(BIN)/python benchmarks/commands.py ../shared/agents
	$(BIN)/python benchmarks/shrinking.py
	$(BIN)/python benchmarks/explaining.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# Dependency groups need pip 25.1.
.venv/.everything: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --editable '.[atari,cluster,torch]' --group dev
	touch $@ .venv/.base

# numba notices a change to a kernel's own file, but not to a function that it inlines.
.venv/.kernels: $(SOURCES) | $(BIN)/pip
	find src -name '*.nb[ci]' -delete
	$(BIN)/python -m compileall -q src
	touch $@
