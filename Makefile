PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DRIVER_PYTHON ?= $(BIN)/python

.PHONY: install demo executor-archive test test-services lint bench constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt --editable '.[dev,outputs,tasks]'
	-$(BIN)/cmspop prepare-spark
	touch $@

demo: install
	$(BIN)/cmspop demo --present --fresh

# What YARN's executors run. For drivers in another environment: make executor-archive DRIVER_PYTHON=/its/bin/python
executor-archive: install
	PATH="$(CURDIR)/$(BIN):$$PATH" deploy/build_executor_archive.sh $(DRIVER_PYTHON) build/cmspop-executors.tar.gz

test: install
	$(BIN)/pytest -m 'not services' --numprocesses 2 --dist loadfile

test-services: executor-archive
	for script in tests/servers/install_*.sh; do bash $$script || exit; done
	$(BIN)/pytest -m services

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One benchmark alone: make bench ONLY=aggregate
bench: install
	$(BIN)/python -m benchmarks build/bench $(ONLY)

constraints: install
	$(BIN)/uv pip compile --quiet --python .venv --all-extras --no-header --no-annotate pyproject.toml --output-file constraints.txt

# The secrets of docker-compose.yaml.
.env:
	umask 077; for name in ADMIN_PASSWORD API_SECRET BROKER_PASSWORD JWT_SECRET POSTGRES_PASSWORD; do \
		echo "$$name=$$($(PYTHON) -c 'import secrets; print(secrets.token_hex(32))')"; done > $@
