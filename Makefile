# These need only Python 3.14 and make. Pass options as ARGS: make run ARGS="--port 9000"

# Not yet 3.15, for which orjson has no build. The queue in PostgreSQL needs it.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
NEED := sh .ci/need
SDK := $(wildcard sdk/pyproject.toml)

ifneq ($(shell command -v uv),)
CREATE := uv venv --quiet --python $(VERSION) .venv
INSTALL := uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
else
CREATE := PYTHON=$(PYTHON) $(NEED) venv && $(PYTHON) -m venv .venv
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
endif

.PHONY: run demo test tours lint packaging agents bench faults constraints

run: .venv/.run
	@[ -n "$$DATABASE_URL" ] || $(NEED) postgresql
	@exec $(BIN)/spendbrake serve $(ARGS)

demo: .venv/.run
	@$(NEED) postgresql
	@exec $(BIN)/spendbrake demo $(ARGS)

test: .venv/.dev
	@$(NEED) postgresql chromium redis-server node npm pgbouncer
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal -m "not tour" $(ARGS)

# The few long tests that each go through the whole product: the short fault run, the demo, every page and every endpoint.
tours: .venv/.dev
	@$(NEED) postgresql chromium redis-server
	$(BIN)/pytest -m tour $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/spendbrake makemigrations --check --dry-run

# Installs the wheels, and the last commit, in new environments, and runs the main job on each.
packaging: .venv/.dev
	@$(NEED) postgresql
	$(BIN)/pytest tests/packaging/test_*.py $(ARGS)

# Real coding agents and JavaScript clients, with no network but loopback. Needs Linux.
agents: .venv/.dev .venv/agents/package.json
	@$(NEED) postgresql ip
	sh tests/agents/run $(ARGS)

bench: .venv/.dev
	@$(NEED) postgresql wrk
	$(BIN)/python -m tests.benchmarks $(ARGS)

faults: .venv/.dev
	@$(NEED) postgresql redis-server
	$(BIN)/python -m tests.faults $(ARGS)

# Moves every pin to its newest release. Needs uv.
constraints:
	uv pip compile pyproject.toml $(SDK) --extra dev --python-version $(VERSION) --upgrade --quiet \
		--no-annotate --no-header --output-file constraints.txt

.venv/agents/package.json: tests/agents/package.json | $(BIN)/python
	@$(NEED) node npm
	@mkdir -p $(@D) && cp $< $@
	npm install --prefix $(@D) --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel error || { rm $@; exit 1; }

$(BIN)/python:
	$(CREATE)

.venv/.run: pyproject.toml constraints.txt $(SDK) | $(BIN)/python
	@echo "Installing Spendbrake into .venv"
	@$(INSTALL) --editable '.[bedrock]' $(if $(SDK),--editable sdk)
	@touch $@

.venv/.dev: pyproject.toml constraints.txt $(SDK) | $(BIN)/python
	@echo "Installing Spendbrake and its development tools into .venv"
	@$(INSTALL) --editable '.[dev]' $(if $(SDK),--editable sdk)
	@touch $@ .venv/.run
