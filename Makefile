PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv

.PHONY: install demo test test-slow lint lock benchmark

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	test -x $(UV) || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.lock -e .
	touch $@

demo: install
	$(BIN)/texture-core demo

test: install
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: install
	$(BIN)/pytest -q -n 2 -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra slurm --group dev pyproject.toml -o requirements.lock

# DATA holds labelled sets, as docs/benchmarks.md describes. It takes a few hours.
PEERS := .venv-bench/bin/python
benchmark: install
	test -d "$(DATA)/radiographs"
	test -x $(PEERS) || $(UV) venv --quiet --python $(BIN)/python .venv-bench
	$(UV) pip install --quiet --compile-bytecode --python $(PEERS) -r requirements.lock -e . --group benchmarks
	$(PEERS) benchmarks/accuracy.py "$(DATA)"
	$(PEERS) benchmarks/quality.py "$(DATA)"
	$(PEERS) benchmarks/copies.py "$(DATA)"
	$(PEERS) benchmarks/cells.py "$(DATA)"
	$(PEERS) benchmarks/pyradiomics_agreement.py "$(DATA)/volumes"
	$(PEERS) benchmarks/radiomics_speed.py "$(DATA)"
	$(PEERS) benchmarks/many_labels.py "$$(mktemp -d)"
	$(PEERS) benchmarks/unfamiliar.py "$(DATA)/radiographs"
	$(PEERS) benchmarks/poses.py "$(DATA)"
	$(PEERS) benchmarks/evaluation.py "$(DATA)"
	$(PEERS) benchmarks/drift.py
	$(PEERS) benchmarks/predicting.py "$(DATA)"
	$(PEERS) benchmarks/papers.py "$(DATA)"
	$(PEERS) benchmarks/networks.py "$(DATA)/radiographs/images"
	$(PEERS) benchmarks/hybrid.py "$(DATA)"
	$(PEERS) benchmarks/labelling.py "$(DATA)"
	$(PEERS) benchmarks/kernels.py "$(DATA)/radiographs/images"
	$(PEERS) benchmarks/whole_job.py "$(DATA)/radiographs"
	$(PEERS) benchmarks/interfaces.py "$(DATA)/radiographs"
	$(PEERS) benchmarks/decoding.py
	$(PEERS) benchmarks/archive.py
	$(PEERS) benchmarks/scale.py
	$(BIN)/python benchmarks/labelling_page.py 100000
	$(BIN)/python benchmarks/labelling_page.py 1000000
	$(PEERS) benchmarks/parts.py
	$(PEERS) benchmarks/volumes.py
	$(PEERS) benchmarks/maps.py
	$(PEERS) benchmarks/listing.py
	$(PEERS) benchmarks/guides.py "$(DATA)" "$$(mktemp -d)/guides"
	$(PEERS) benchmarks/strays.py "$(DATA)/fibroblasts"
