PYTHON ?= python3
BIN := .venv/bin
# Each test file, and each notebook, stays on one processor.
TESTS := $(PYTEST_FLAGS) -n auto --dist loadfile --nbval-lax --nbval-current-env \
  tests ck_explorer notebooks
MEASUREMENTS ?= ../shared/measurements

.PHONY: lab test test-all test-oldest lint types quick-tests data

lab: .venv/.user
	$(BIN)/ck-explorer lab notebooks $(LAB_FLAGS)

# Lint, types, unit tests and notebooks, in parallel.
test: .venv/.dev
	@$(MAKE) --no-print-directory --jobs lint types quick-tests

# Those, then the browser, the installs, the whole databases, and the oldest dependencies.
test-all: test
	$(BIN)/pytest $(TESTS) -m slow
	@$(MAKE) --no-print-directory test-oldest

quick-tests: .venv/.dev
	$(BIN)/pytest $(TESTS) -m "not slow"

# The tests on the oldest version of each dependency that pyproject.toml allows.
test-oldest: .venv-oldest/.dev
	PATH="$(CURDIR)/.venv-oldest/bin:$$PATH" pytest $(TESTS) --ignore tests/test_install.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

types: .venv/.dev
	$(BIN)/mypy

data: .venv/.user
	@test -d "$(CK_TREES)" -a -d "$(MEASUREMENTS)" || \
	  { echo "Set CK_TREES and MEASUREMENTS as data/README.md says."; exit 2; }
	$(BIN)/python tools/build_catalogs.py "$(CK_TREES)"
	$(BIN)/python tools/build_timings.py "$(MEASUREMENTS)"
	$(BIN)/python tools/build_workload.py "$(MEASUREMENTS)"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.user: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.user

.venv-oldest/.dev: pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	sed -nE 's/.*"([a-z-]+)(\[.*\])?>=([0-9.]+)".*/\1==\3/p' pyproject.toml | grep -v hatchling \
	  > .venv-oldest/constraints.txt
	.venv-oldest/bin/pip install --quiet -c .venv-oldest/constraints.txt --editable '.[test]'
	touch $@
