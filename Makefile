PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: run test lint bench soak wheels pins

run: .venv/run
	$(BIN)/logitd serve $(OPTIONS)

test: .venv/dev
	$(BIN)/pytest $(OPTIONS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench .venv-mlserver/ready
	MLSERVER_VENV=.venv-mlserver $(BIN)/python -m benchmarks $(GROUPS)

soak: .venv/dev
	$(BIN)/python -m benchmarks.soak

# Fails if a pinned dependency lacks a wheel for a Python or a processor that logitd claims.
wheels: | $(BIN)/pip
	for python in 3.11 3.12 3.13 3.14; do for processor in x86_64 aarch64; do \
		$(INSTALL) --dry-run --ignore-installed --target .venv/unused --only-binary :all: \
			--python-version $$python --platform manylinux2014_$$processor \
			--platform manylinux_2_27_$$processor --platform manylinux_2_28_$$processor \
			--constraint constraints.txt '.[postgres,dask]' || exit 1; \
	done; done

# Moves every pin to the latest release that fits.
pins:
	rm -rf .venv && $(PYTHON) -m venv .venv && $(INSTALL) --editable '.[bench]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt
	$(MAKE) wheels

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

.venv/dev .venv/bench: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --constraint constraints.txt --editable '.[$(@F)]'
	@touch $@

# MLServer needs older releases of FastAPI and others.
.venv-mlserver/ready:
	$(PYTHON) -m venv .venv-mlserver
	.venv-mlserver/bin/pip install --quiet mlserver==1.7.1 mlserver-sklearn==1.7.1 httptools \
		opentelemetry-instrumentation-fastapi==0.67b1 opentelemetry-instrumentation-grpc==0.67b1
	@touch $@
