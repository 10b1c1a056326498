PYTHON ?= python3
OUT ?= results

.PHONY: demo count serve test lint

demo: .venv/installed
	.venv/bin/cropload demo --out "$(OUT)/demo"

count: .venv/installed
	@test -n "$(PHOTOS)" || { echo "Usage: make count PHOTOS=path/to/photos"; exit 2; }
	.venv/bin/cropload count "$(PHOTOS)" --out "$(OUT)/count"

serve: .venv/web-installed
	.venv/bin/cropload serve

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

.venv/web-installed: .venv/installed
	.venv/bin/pip install --quiet --editable ".[web]"
	touch $@

.venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	.venv-dev/bin/pip install --quiet --editable ".[train,web,cluster,ros,dev]"
	touch $@
