# Every target installs what it needs into .venv. Only `proofs`, `vectors` and `thorough` need
# more than Python: Coq 8.16, Flocq 4.1, OCaml and Zarith. The exercises in Coq need Coq alone.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
HOMEWORK ?= homework
# The folder that `python -m experiments.prepare` has filled, for `bench`.
DATA ?= data
OLDEST := $(VENV)/oldest
# The release test runs every command, estimator and defense, and the radii use every solver.
MAIN_JOBS ?= tests/release tests/estimators/test_estimators.py tests/robustness/radius/test_real_data.py \
	tests/robustness/radius/test_usage.py tests/tables
# The slow tests: those that start clusters, compilers or Coq, or run whole commands and pages.
INTEGRATION := $(addprefix tests/,check cli conformance differential distributed docs exercises \
	experiments release robustness/attacks runtime/test_cache.py runtime/test_compiling.py \
	test_examples.py)

.PHONY: demo sentences kernels test integration scikit-learn oldest lint proofs vectors docs package thorough mutants bench
.PHONY: exercises grade course-proofs

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

sentences: $(VENV)/installed-sentences
	$(BIN)/python examples/sentences.py

kernels: $(VENV)/installed-test
	$(BIN)/python -m tests.compile

test: kernels
	$(BIN)/python -m pytest -n auto $(INTEGRATION:%=--ignore=%)

integration: kernels
	$(BIN)/python -m pytest -n auto $(INTEGRATION)

scikit-learn: $(VENV)/installed-test
	$(BIN)/python -m tests.scikit_learn

oldest: $(OLDEST)/installed
	NUMBA_CACHE_DIR=$(OLDEST)/cache $(OLDEST)/bin/python -m pytest -n auto $(MAIN_JOBS)

lint: $(VENV)/installed-test $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

proofs:
	$(MAKE) -C coq_reference -j2

vectors: proofs $(VENV)/installed-test
	$(BIN)/python -m tests.differential.write_vectors

docs: $(VENV)/installed-docs
	$(BIN)/python -m mkdocs build --strict

exercises: course-proofs $(VENV)/installed-conformance
	$(BIN)/python -m exercises write "$(HOMEWORK)"

grade: course-proofs $(VENV)/installed-conformance
	@$(BIN)/python -m exercises grade "$(HOMEWORK)" $(CHAPTERS)

course-proofs:
	@if command -v coqc >/dev/null; then $(MAKE) -s --no-print-directory -C coq_reference course; \
	else echo "Coq is not installed, so only the exercises in Python can be graded."; fi

package: $(VENV)/installed
	PYTHON=$(BIN)/python bash .ci/package

thorough: proofs $(VENV)/installed-test
	$(BIN)/python -m pytest -n auto specs tests/differential/test_oddities.py --hypothesis-profile=thorough
	$(BIN)/python -m tests.differential.million

mutants: $(VENV)/installed-test $(VENV)/installed-mutants
	$(BIN)/python -m tests.mutation

bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks "$(DATA)"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python .ci/oldest.py >$(OLDEST)/constraints.txt
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/constraints.txt \
		--editable '.[plot,conformance,dask]' pandas polars pytest pytest-xdist xlsxwriter
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
