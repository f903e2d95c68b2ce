PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
KERNEL_TESTS := tests/runtime/test_simd.py tests/numeric tests/relations tests/models/*/test_kernels.py \
	tests/models/graph_pmf/test_gibbs.py tests/models/path_blend/test_solved.py

.PHONY: demo test test-bounds check docs generated

demo: .venv/installed
	$(BIN)/hetgraph run sample --workspace demo-workspace

test: .venv/installed-dev
	$(PYTEST)

# The kernels' tests again, compiled with bounds checks and, to save time, little optimisation.
test-bounds: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 $(PYTEST) $(KERNEL_TESTS) -m "not real_data"

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --keep-going --fresh-env docs build/docs
	@echo "Open build/docs/index.html"

generated: .venv/installed
	$(BIN)/python -m docs.generate

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv
