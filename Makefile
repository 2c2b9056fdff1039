PYTHON ?= python$(shell cat .python-version)
EXTRAS ?= dev
BIN := .venv/bin
INSTALLED := .venv/installed-$(EXTRAS)

.PHONY: help install sweep train ui test test-slow test-system lint bench clean

help:  ## list these targets; ARGS="..." passes arguments on
	@grep -E '^[a-z-]+:.*##' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 14

install: $(INSTALLED)  ## make .venv with the tested versions

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing into .venv; this takes a minute or two."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	@touch $@

sweep: install  ## run a small real sweep, or the one in ARGS
	$(BIN)/rlsweep -m $(or $(ARGS),experiment=quickstart)

train: install  ## train one run
	$(BIN)/rlsweep $(ARGS)

ui: install  ## serve the MLflow UI on the runs so far
	$(BIN)/rlsweep ui $(ARGS)

test: install  ## run the quick tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-slow: install  ## run the tests of whole commands, and the long series of cases
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'slow and not system' $(ARGS)

test-system: install  ## run the tests that need root, Slurm or Chromium
	$(BIN)/pytest -m system $(ARGS)

lint: install  ## check style, types and import rules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install  ## time rlsweep beside its peers and check that it learns; ARGS picks rows by name
	$(BIN)/python tests/benchmarks/speed.py $(ARGS)
	$(BIN)/python tests/benchmarks/busy.py $(ARGS)
	$(BIN)/python tests/benchmarks/interfaces.py $(ARGS)
	$(BIN)/python tests/benchmarks/tuning.py $(ARGS)
	$(BIN)/python tests/benchmarks/learning.py $(ARGS)

clean:  ## remove environments and caches; results stay
	rm -rf .venv .venv-peers build dist app/*.egg-info .hypothesis .*_cache
	find app conf tests -name __pycache__ -prune -exec rm -r {} +
