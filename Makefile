# Every target installs what it needs into .venv. Only `proofs`, `vectors` and `thorough` need
# more than Python: Coq 8.16 and OCaml.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint proofs vectors docs package thorough mutants bench

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -n auto

lint: $(VENV)/installed-test $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

proofs:
	$(MAKE) -C coq_reference

vectors: proofs $(VENV)/installed-test
	$(BIN)/python -m tests.in_step.write_vectors

docs: $(VENV)/installed-docs
	$(BIN)/python -m mkdocs build --strict

package: $(VENV)/installed
	PYTHON=$(BIN)/python bash .ci/package

thorough: proofs $(VENV)/installed-test
	$(BIN)/python -m pytest -n auto specs --hypothesis-profile=thorough
	$(BIN)/python -m tests.in_step.million

mutants: $(VENV)/installed-test $(VENV)/installed-mutants
	$(BIN)/python -m tests.mutation

bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
