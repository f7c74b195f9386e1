# Everything is installed into .venv, Node included. Only Python and a C++ compiler are needed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/.jitscope-installed
LOCK := requirements-dev.lock
PYTEST_OPTIONS ?= --numprocesses 2 --dist loadscope
TESTS ?= tests/report/test_builder.py tests/released tests/twins tests/analysis \
	tests/probes/dynamo tests/probes/graphs/test_stages.py tests/probes/inductor/test_schedule.py
FIREFOX_TESTS ?= $(patsubst %,tests/browser/test_%.py,explorer search code_view workbench \
	navigation jupyterlab) \
	-k "not (in_a_notebook or cells_layout or never_ends or other_hosts)"
FIRST_NOTEBOOK := $(firstword $(sort $(wildcard notebooks/*.ipynb)))

export PATH := $(BIN):$(PATH)
# JupyterLab takes the extension from the checkout, so a rebuild needs only a page reload.
export JUPYTER_PATH := $(CURDIR)/extension/build/jupyter

.PHONY: lab check test matrix differential benchmark lint format frontend browser screenshot wheel \
	lock pre-commit site hosts firefox

lab: frontend
	"$(BIN)/python" -m jupyterlab --allow-root $(FIRST_NOTEBOOK) $(LAB_OPTIONS)

# For use between edits. TESTS=tests/probes runs those in place of the quick ones.
check: lint
	cd extension && "$(BIN)/npm" test
	"$(BIN)/python" -m pytest -q $(PYTEST_OPTIONS) $(TESTS)

test: lint browser
	cd extension && "$(BIN)/npm" test
	"$(BIN)/python" -m pytest $(PYTEST_OPTIONS)

# The capture tests on every supported torch. MATRIX_OPTIONS=--quick takes the oldest and newest.
matrix: frontend
	"$(BIN)/python" tests/matrix.py $(MATRIX_OPTIONS)

# code-server and marimo. docs/hosts.md says how they are found.
hosts: frontend browser
	JITSCOPE_SLOW=1 "$(BIN)/python" -m pytest -rs tests/hosts

# Playwright 1.66 sends a command that Firefox 157 does not know.
firefox: frontend
	"$(BIN)/python" -m pip install --quiet --target .venv/for-firefox playwright==1.60.0
	JITSCOPE_FIREFOX="$${JITSCOPE_FIREFOX:-$$(command -v firefox || echo firefox)}" JITSCOPE_SLOW=1 \
		PYTHONPATH=.venv/for-firefox "$(BIN)/python" -m pytest $(FIREFOX_TESTS)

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

format: frontend
	"$(BIN)/ruff" check --fix-only .
	"$(BIN)/ruff" format .
	cd extension && "$(BIN)/npx" biome check --write .

pre-commit: frontend
	"$(BIN)/pre-commit" install

# Keeps the versions that still fit. LOCK_OPTIONS=--upgrade takes the newest.
lock:
	"$(BIN)/uv" pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file $(LOCK) $(LOCK_OPTIONS)

frontend: $(INSTALLED)
	"$(BIN)/python" extension/scripts/build.py

# Downloads Playwright's Chromium, unless one is on PATH or named by JITSCOPE_CHROMIUM.
browser: $(INSTALLED)
	"$(BIN)/python" tests/browser/chromium.py

screenshot: frontend browser
	cd tests && "$(BIN)/python" -m browser.readme_picture ../docs/images/explorer.png
	cd tests && PYTHONPATH=../docs/site "$(BIN)/python" -m browser.recipe_pictures

# The manual as a site, in dist/site. Each recipe is run, for the explorer in its page.
site: frontend
	"$(BIN)/python" -m sphinx --fail-on-warning --fresh-env -c docs/site docs dist/site

wheel: $(INSTALLED)
	"$(BIN)/python" -m build --wheel

# An existing environment is brought up to date, never replaced.
$(INSTALLED): pyproject.toml $(LOCK)
	test -x "$(BIN)/python" || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --constraint $(LOCK) --editable ".[lab,triton,dev]"
	touch $@
