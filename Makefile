PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
OLDER_LIGHTNINGS := 2.4.0 2.5.6

.PHONY: install demo test quick lint format bench docs

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt torch
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@

demo: $(READY)
	mkdir -p nnsel-demo
	$(BIN)/python -c "from sklearn.datasets import load_digits; load_digits(as_frame=True).frame.to_csv('nnsel-demo/digits.csv', index=False)"
	$(BIN)/nnsel select nnsel-demo/digits.csv --target target --keep 0.2 --out nnsel-demo/select
	$(BIN)/nnsel train nnsel-demo/digits.csv --target target --prefilter auto --keep 0.2 --out nnsel-demo/train

test: lint
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal
	$(MAKE) -j2 $(OLDER_LIGHTNINGS:%=lightning-%)

# The tests that lean on Lightning's loops, under an earlier version of it.
lightning-%: $(READY)
	test -d .venv/$@ || $(BIN)/pip install -q --no-deps --target .venv/$@ lightning==$* pytorch-lightning==$*
	PYTHONPATH=$(CURDIR)/.venv/$@ $(BIN)/pytest -q -k "not two_ranks and not hugging and not accelerate" \
		tests/callbacks/test_epochs.py tests/callbacks/test_private_names.py \
		tests/callbacks/test_stored.py tests/pruning/test_adapters.py

quick: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal -m "not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# DATA is a folder of benchmark sets: see docs/data.md.
bench: $(READY)
	$(BIN)/pip install -q -c constraints.txt -e ".[peers]"
	$(BIN)/python -m experiments.speed $(DATA)

docs: $(READY)
	$(BIN)/pip install -q -c constraints.txt -e ".[docs]"
	$(BIN)/nnsel methods --markdown > docs/methods.md
	$(BIN)/python docs/build_api.py
