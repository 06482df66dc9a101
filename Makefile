PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv

.PHONY: install demo test test-slow lint lock benchmark accuracy peers

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	test -x $(UV) || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.lock -e .
	$(BIN)/python -m compileall -q texture_core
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

# DATA holds the labelled sets that docs/benchmarks.md describes. Every script prints Markdown.
#   make benchmark DATA=FOLDER          speed and memory, which need a quiet machine
#   make accuracy DATA=FOLDER           the rest, two scripts at a time
#   make benchmarks/scale DATA=FOLDER   one script
# Generated inputs have a twentieth of their full size, unless you add SCALE=1. On a processor with
# AVX-512, AVX2=1 holds our kernels and every library but ONNX Runtime to what an ordinary one has.
SPEED := families networks whole_job interfaces decoding cells_speed radiomics_speed predicting \
	release parts volumes labelling_page scale archive
ACCURACY := hybrid cells many_labels papers labelling poses accuracy quality copies unfamiliar \
	evaluation explaining strays guides drift pyradiomics_agreement
GENERATED := decoding parts volumes labelling_page scale archive many_labels drift
PEERS := .venv-bench/bin/python

ifdef AVX2
export OPENBLAS_CORETYPE := Haswell
export NUMBA_CPU_NAME := haswell
export NUMBA_CPU_FEATURES := +avx,+avx2,+fma,+bmi2
export NPY_DISABLE_CPU_FEATURES := X86_V4 AVX512_ICL AVX512_SPR
export OPENCV_CPU_DISABLE := AVX512-SKX
endif

benchmark: peers
	@$(MAKE) --silent --keep-going --jobs 1 --old-file peers $(SPEED:%=benchmarks/%)

accuracy: peers
	@$(MAKE) --silent --keep-going --jobs 2 --output-sync --old-file peers $(ACCURACY:%=benchmarks/%)

peers: install
	@test -d "$(DATA)/radiographs" || { echo "DATA must name the folder of labelled sets"; exit 2; }
	@test -x $(PEERS) || $(UV) venv --quiet --python $(BIN)/python .venv-bench
	@$(UV) pip install --quiet --compile-bytecode --python $(PEERS) -r requirements.lock -e . --group benchmarks
	@$(PEERS) -m compileall -q texture_core
	@$(PEERS) -c "from texture_core.features import *; warm_up([f() for f in FAMILIES.values()])"
	@mkdir -p .benchmark_cache

ARGUMENTS = "$(DATA)"
$(GENERATED:%=benchmarks/%): ARGUMENTS =
benchmarks/families benchmarks/networks: ARGUMENTS = "$(DATA)/radiographs/images"
benchmarks/whole_job: ARGUMENTS = "$(DATA)/radiographs"

$(SPEED:%=benchmarks/%) $(ACCURACY:%=benchmarks/%): peers
	@printf '\n## %s.py\n' $@
	@$(PEERS) $@.py $(ARGUMENTS)
