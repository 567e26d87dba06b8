.DEFAULT_GOAL := install
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: install demo test lint lock

-include tests/*/targets.mk

install: .venv/installed

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml requirements.lock | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --requirement requirements.lock --editable .
	touch $@

demo: install
	@echo "This demo uses the echo model: it answers with its prompt, needs no key and costs nothing."
	@mkdir -p .demo
	@seq -f 'Ticket %g' 2000 > .demo/tickets.txt
	$(BIN)/fanfold run examples/triage.py --project .demo --items .demo/tickets.txt \
		--model echo:0.2 --workers 3 --concurrency 200
	@echo "Look around: $(BIN)/fanfold status --project .demo   (also: calls last, logs last)"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test: lint
	$(BIN)/pytest --numprocesses 6 --dist worksteal

lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml --output-file requirements.lock
