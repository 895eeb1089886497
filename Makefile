PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --constraint constraints-dev.txt

.PHONY: demo test test-lowest lint gpu-check

# The demo needs no torch. Install `.[gpu]` into the venv to see it with Triton on a GPU.
demo: $(VENV)/.base
	$(BIN)/zlgate demo

test: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

# With each dependency at the lower bound that pyproject.toml gives it. The `gpu` extra stays pinned.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	sed -nE 's/^    "([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > .venv-lowest/bounds.txt
	.venv-lowest/bin/python -m pip install --quiet --constraint constraints-dev.txt \
		--constraint .venv-lowest/bounds.txt --editable '.[gpu,dev]'
	.venv-lowest/bin/python -m pytest --numprocesses 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Uses the torch and triton that $(PYTHON) has, since a ROCm or CUDA build is yours to choose.
gpu-check: .venv-gpu/.ready
	.venv-gpu/bin/python -m pytest -m gpu tests/measure/gpu
	.venv-gpu/bin/python -m evaluation.gpu_check

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base constraints-dev.txt
	$(PIP) --editable '.[gpu,dev]'
	touch $@

.venv-gpu/.ready: pyproject.toml
	$(PYTHON) scripts/borrowing_venv.py .venv-gpu
	.venv-gpu/bin/python -c 'import torch, triton' 2>/dev/null \
		|| .venv-gpu/bin/python -m pip install --quiet --constraint constraints-dev.txt torch triton
	.venv-gpu/bin/python -m pip install --quiet --editable . nvidia-ml-py hypothesis pytest
	touch $@
