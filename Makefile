# orjson has no wheel for Python 3.15 on Linux before glibc 2.39, so 3.14 comes first.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: run test lint bench soak wheels pins

run: .venv/run
	$(BIN)/logitd serve $(OPTIONS)

# Many tests wait for a server, so there are more processes than two cores could keep busy.
test: .venv/dev
	$(BIN)/pytest --numprocesses=3 --dist=loadfile $(OPTIONS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench .venv-mlserver/ready
	MLSERVER_VENV=.venv-mlserver $(BIN)/python -m benchmarks $(GROUPS)

soak: .venv/dev
	$(BIN)/python -m benchmarks.soak

# Fails if a pinned dependency lacks a wheel for a Python or a platform that logitd claims.
PLATFORMS := x86_64-manylinux_GLIBC aarch64-manylinux_GLIBC aarch64-apple-darwin x86_64-pc-windows-msvc
wheels: .venv/dev
	for pair in 3.14:2_28 3.15:2_39; do for platform in $(PLATFORMS); do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile --quiet --python $(BIN)/python \
			--only-binary :all: --python-version $${pair%:*} \
			--python-platform $$(echo $$platform | sed s/GLIBC/$${pair#*:}/) \
			--constraint constraints.txt --extra postgres --extra dask pyproject.toml \
			>/dev/null || exit 1; \
	done; done

# Moves every pin to the latest release that fits.
pins:
	rm -rf .venv && $(PYTHON) -m venv .venv && $(INSTALL) --editable '.[bench]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt
	$(MAKE) wheels

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# From a zip, or a clone without symbolic links, each link is a small file.
LINKS := src/logitd/core/__init__.py src/logitd/service/__init__.py
$(LINKS):
	ln -sfn ../../$(notdir $(@D)) $(@D)

.venv/run: pyproject.toml constraints.txt | $(BIN)/pip $(LINKS)
	$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

.venv/dev .venv/bench: pyproject.toml constraints.txt | $(BIN)/pip $(LINKS)
	$(INSTALL) --constraint constraints.txt --editable '.[$(@F)]'
	@touch $@

# MLServer needs an older Python, and older releases of FastAPI and others.
.venv-mlserver/ready:
	python3.11 -m venv .venv-mlserver
	.venv-mlserver/bin/pip install --quiet mlserver==1.7.1 mlserver-sklearn==1.7.1 httptools \
		opentelemetry-instrumentation-fastapi==0.67b1 opentelemetry-instrumentation-grpc==0.67b1
	@touch $@
