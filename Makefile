PYTHON ?= python3
BIN = .venv/bin

.PHONY: install demo test test-slow lint

install: .venv/installed

demo: install
	$(BIN)/salzoo run itti-motion demo

test: install
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow"

test-slow: install
	$(BIN)/pytest -n 2 -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@
