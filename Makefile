PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV) -c constraints.txt

.PHONY: demo test test-outside test-services test-all lint format bench constraints
.SILENT:

demo: $(VENV)/.installed
	$(BIN)/teamport demo $(if $(MODEL),--model $(MODEL))

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 4

test-outside: $(VENV)/.test tests/foreign/node_modules tests/foreign/.venv
	$(BIN)/pytest -m node

test-services: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 4 -m services

test-all: test test-outside test-services

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

format: $(VENV)/.lint
	$(BIN)/ruff format . && $(BIN)/ruff check --fix .

# SUITE is targets, wide, replicas or endurance.
bench: $(VENV)/.test
	$(BIN)/python -m benchmarks $(SUITE)

constraints: $(VENV)/.installed
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group setup --group test --group lint pyproject.toml -o constraints.txt

$(VENV)/.installed: pyproject.toml constraints.txt
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	test -e $(BIN)/uv || $(BIN)/python -m pip install --quiet -c constraints.txt uv
	$(INSTALL) -e .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.installed
	$(INSTALL) -e '.[replicas,otel]' --group $(subst .,,$(@F))
	touch $@

tests/foreign/node_modules: tests/foreign/package.json
	cd tests/foreign && npm install --silent --no-package-lock
	touch $@

# The previous generation of the Python SDK, which cannot share an environment with ours.
tests/foreign/.venv: | $(VENV)/.installed
	$(BIN)/uv pip install --quiet --python $(VENV) --target $@ 'mcp==1.30.*'
