# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
AT_BOUNDS := $(addprefix tests/,description files fitting formula/test_filters.py frames \
	groups/test_group_results.py plots/test_renderers.py reports/test_fit_reports.py \
	scale/test_dask_frames.py selection/test_search_against_r.py sklearn_models \
	web/test_api.py web/test_page.py)

.PHONY: demo serve test bounds lint bench

demo: .venv/with-base
	$(BIN)/betahat demo

serve: .venv/with-all
	$(BIN)/betahat serve

test: .venv/with-test
	@command -v chromium chromium-browser google-chrome >/dev/null || $(BIN)/playwright install chromium
	$(BIN)/pytest -q -n 2 --dist loadfile

# A quick part of the tests, with the oldest releases that pyproject.toml allows.
bounds: .venv/oldest/installed
	.venv/oldest/bin/pytest -q -n 2 --dist loadfile -W ignore $(AT_BOUNDS)

lint: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY="fitting groups" runs some subjects.
bench: .venv/with-bench
	@$(BIN)/python -m compileall -q src
	$(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed")'
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	@$(BIN)/python -m compileall -q src
	@touch $@

.venv/oldest/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv --clear $(@D)
	grep -oE '"[a-z0-9-]+(\[[a-z,]+\])?>=[0-9.]+"' pyproject.toml \
		| sed -E 's/"|\[.*\]//g; s/>=/==/' > $(@D)/bounds.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/bounds.txt --editable ".[test-base]"
	@touch $@
