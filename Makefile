PYTHON ?= python3
OUT ?= results

.PHONY: demo count test lint

demo: .venv/installed
	.venv/bin/cropload demo --out "$(OUT)/demo"

count: .venv/installed
	@test -n "$(PHOTOS)" || { echo "Usage: make count PHOTOS=path/to/photos"; exit 2; }
	.venv/bin/cropload count "$(PHOTOS)" --out "$(OUT)/count"

test: .venv-dev/installed
	OMP_NUM_THREADS=1 .venv-dev/bin/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv-dev/installed
	.venv-dev/bin/ruff check
	.venv-dev/bin/ruff format --check
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	.venv-dev/bin/pip install --quiet --editable ".[train,web,cluster,ros,dev]"
	touch $@
