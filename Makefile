# Everything is installed into .venv, Node included. Only Python and a C++ compiler are needed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/.jitscope-installed
PYTEST_OPTIONS ?= --numprocesses 2 --dist loadscope
FIRST_NOTEBOOK := $(firstword $(sort $(wildcard notebooks/*.ipynb)))

export PATH := $(BIN):$(PATH)
# JupyterLab takes the extension from the checkout, so a rebuild needs only a page reload.
export JUPYTER_PATH := $(CURDIR)/extension/build/jupyter

.PHONY: lab test matrix differential benchmark lint frontend browser screenshot wheel

lab: frontend
	"$(BIN)/python" -m jupyterlab --allow-root $(FIRST_NOTEBOOK) $(LAB_OPTIONS)

test: lint browser
	cd extension && "$(BIN)/npm" test
	"$(BIN)/python" -m pytest $(PYTEST_OPTIONS)

# The capture tests on every supported torch. MATRIX_OPTIONS=--quick takes the oldest and newest.
matrix: frontend
	"$(BIN)/python" tests/matrix.py $(MATRIX_OPTIONS)

# Generated cells, with and without the magic. DIFFERENTIAL_OPTIONS=--help lists the options.
differential: $(INSTALLED)
	cd tests && "$(BIN)/python" -m differential $(DIFFERENTIAL_OPTIONS)

benchmark: frontend browser
	"$(BIN)/python" -m pip install --quiet tlparse depyf
	"$(BIN)/python" benchmarks/run.py

lint: frontend
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	cd extension && "$(BIN)/npm" run lint && "$(BIN)/npm" run types

frontend: $(INSTALLED)
	"$(BIN)/python" extension/scripts/build.py

# Downloads Playwright's Chromium, unless one is on PATH or named by JITSCOPE_CHROMIUM.
browser: $(INSTALLED)
	"$(BIN)/python" tests/browser/chromium.py

screenshot: frontend browser
	cd tests && "$(BIN)/python" -m browser.readme_picture ../docs/images/explorer.png

wheel: $(INSTALLED)
	"$(BIN)/python" -m build --wheel

# An existing environment is added to, never replaced.
$(INSTALLED): pyproject.toml
	test -x "$(BIN)/python" || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --editable ".[dev]"
	touch $@
