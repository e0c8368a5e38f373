# Every target sets up what it needs, starting from a fresh Debian or Ubuntu.
#
#   make demo       train on ragged batches and print the figures
#   make test       run the C++ and Python tests
#   make bench      race plait against its peers; its parts are bench-race, -serving, -generate, -tracing, -input, -files, -table and -ranks
#   make conformance  run Keras's own tests on plait; conformance-sample runs a part of them
#   make lint       run the formatters, linters and type checker
#   make sanitize   run the C++ tests under AddressSanitizer and UndefinedBehaviorSanitizer
#   make fuzz       fuzz the loader of exported files for FUZZ_SECONDS
#   make wheel      write a source distribution and a self-contained wheel to dist/
#
# scripts/platforms.mk also has sanitize-threads, test-wheel, test-clang and test-aarch64.
# scripts/tracer.mk has test-newest-python, fuzz-programs and test-verified.
# scripts/cuda.mk has test-cuda and simulator, and scripts/bundle.mk has gpu-bundle.

PYTHON ?= python3
JOBS ?= $(shell nproc)
VENV := .venv
BIN := $(VENV)/bin
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
# With one name for the compiler, the tests find the extension's objects in ccache.
export CXX
# ON compiles each layer as one unit. OFF is slower from scratch, and faster after an edit.
UNITY ?= ON
# Debian 12's pip has no -C for this option.
UNITY_SETTING = --config-settings=cmake.define.PLAIT_UNITY=$(UNITY)

BUILD_PACKAGES := g++ cmake ninja-build ccache python3-venv python3-dev libhwy-dev libfmt-dev \
  libfarmhash-dev libeigen3-dev flatbuffers-compiler libflatbuffers-dev libxxhash-dev \
  libjpeg-dev libpng-dev libre2-dev libutf8proc-dev libisal-dev libprotozero-dev zlib1g-dev
TEST_PACKAGES := libgtest-dev libgmock-dev
LINT_PACKAGES := clang-format clang-tidy
CPP_FILES = $(shell find include src python tests bench examples -name '*.cpp' -o -name '*.h' \
  -o -name '*.cuh')

.PHONY: demo test test-cpp test-python sanitize lint lint-format lint-python lint-units lint-tidy
.PHONY: bench bench-scaling bench-profiling bench-race bench-tracing bench-input bench-table bench-ranks
.PHONY: fuzz bench-cpp bench-serving bench-generate bench-environment bench-small bench-precision
.PHONY: conformance conformance-applications conformance-hub conformance-presets
.PHONY: conformance-sample bench-files
.PHONY: develop build-packages test-packages mpi-packages lint-packages
# Each step uses every core itself, and apt and pip cannot run twice at once.
.NOTPARALLEL:

demo: develop
	$(BIN)/plait demo

test: test-cpp test-python test-cuda-quick

test-cpp: test-packages
	cmake -S . -B build/test -G Ninja -DPLAIT_BUILD_TESTS=ON -DPLAIT_UNITY=$(UNITY)
	cmake --build build/test
	ctest --test-dir build/test --output-on-failure --no-tests=error -j $(JOBS)

test-python: develop mpi-packages $(VENV)/extra-test $(VENV)/keras-hub
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadfile --ignore tests/python/cuda

sanitize: test-packages
	cmake -S . -B build/sanitize -G Ninja -DPLAIT_BUILD_TESTS=ON -DPLAIT_SANITIZE=ON \
	  -DPLAIT_UNITY=ON -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_CXX_FLAGS_SANITIZE="-O0 -g1" \
	  -DCMAKE_PROJECT_plait_INCLUDE=$(abspath cmake/OptimiseKernels.cmake)
	cmake --build build/sanitize
	ctest --test-dir build/sanitize --output-on-failure --no-tests=error -j $(JOBS)

FUZZ_SECONDS ?= 600

fuzz: develop
	@scripts/install-packages clang libclang-rt-dev
	cmake -S . -B build/fuzz -G Ninja -DPLAIT_FUZZ=ON -DPLAIT_UNITY=ON -DCMAKE_CXX_COMPILER=clang++ \
	  -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_CXX_FLAGS_FUZZ="-O1 -g1"
	cmake --build build/fuzz
	PYTHONPATH=tests/python $(BIN)/python tests/fuzz/write_seeds.py build/fuzz/corpus
	PLAIT_NUM_THREADS=1 build/fuzz/fuzz_loader build/fuzz/corpus -artifact_prefix=build/fuzz/ \
	  -max_total_time=$(FUZZ_SECONDS) -timeout=60 -print_final_stats=1

lint: lint-format lint-python lint-units lint-tidy lint-simulator

lint-format: lint-packages
	@clang-format --dry-run --Werror $(CPP_FILES)

lint-python: develop $(VENV)/extra-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# A unity build hides a missing include, which only UNITY=OFF then meets. Kernels are never united,
# so any build checks those.
lint-units: test-packages $(VENV)/build-tools
	cmake -S . -B build/units -G Ninja -DPLAIT_BUILD_TESTS=ON -DPLAIT_BUILD_PYTHON=ON \
	  -DPLAIT_UNITY=OFF -DCMAKE_CXX_COMPILER_LAUNCHER=env -DPython_EXECUTABLE=$(abspath $(BIN)/python)
	@cd build/units && ninja -t commands | grep -E ' -c $(CURDIR)/(src|tests|python)/' | \
	  grep -vE '/src/backends/cpu/(kernels|simd)/' | sed 's/$$/ -fsyntax-only/' > commands
	@cd build/units && test -s commands && xargs -d '\n' -P $(JOBS) -n 1 sh -c < commands

lint-tidy: test-packages lint-packages $(VENV)/build-tools
	cmake -S . -B build/tidy -G Ninja -DPLAIT_BUILD_TESTS=ON -DPLAIT_BUILD_PYTHON=ON \
	  -DPLAIT_UNITY=ON -DPython_EXECUTABLE=$(abspath $(BIN)/python)
	@scripts/list-units build/tidy bench/*.cpp | xargs -P $(JOBS) -n 1 clang-tidy -p build/tidy --quiet

include scripts/platforms.mk
include scripts/tracer.mk
include scripts/cuda.mk
include scripts/bundle.mk

# Setting up

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

test-packages: build-packages
	@scripts/install-packages $(TEST_PACKAGES)

mpi-packages:
	@scripts/install-packages openmpi-bin

lint-packages:
	@scripts/install-packages $(LINT_PACKAGES)

# The requirements at a path in pyproject.toml.
requirements = $(BIN)/python -c 'import tomli; \
  print(*tomli.load(open("pyproject.toml", "rb"))$(1), sep="\n")'

$(VENV)/build-tools: pyproject.toml | build-packages
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or \
	  sys.exit("plait needs Python 3.10 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet tomli
	$(call requirements,["build-system"]["requires"]) > $@.txt
	$(BIN)/pip install --quiet -r $@.txt
	@touch $@

$(VENV)/extra-%: $(VENV)/build-tools
	$(call requirements,["project"]["optional-dependencies"]["$*"]) > $@.txt
	$(BIN)/pip install --quiet -r $@.txt
	@touch $@

# Its own requirements would bring TensorFlow.
KERAS_HUB := 'keras-hub~=0.32.0'
$(VENV)/keras-hub: $(VENV)/extra-hub
	$(BIN)/pip install --quiet --no-deps $(KERAS_HUB)
	@touch $@

# Without isolation the build directory stays valid, so only what changed is compiled.
develop: $(VENV)/build-tools
	@echo "Building plait. The first time takes a few minutes."
	$(BIN)/pip install --quiet --no-build-isolation --editable . $(UNITY_SETTING)

# The benchmark. Each peer has an environment of its own, since their requirements conflict.

PEERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/plait/peers
JAX_PYTHON ?= $(PEERS)/jax/bin/python
TF_PYTHON ?= $(PEERS)/tensorflow/bin/python
TORCH_PYTHON ?= $(PEERS)/torch/bin/python
SERVING_PYTHON ?= $(PEERS)/serving/bin/python
LLAMA_PYTHON ?= $(PEERS)/llama/bin/python
KERAS := 'keras~=3.16.0'
TENSORFLOW := $(if $(filter x86_64,$(shell uname -m)),tensorflow-cpu,tensorflow)
OWN_PEERS := $(filter $(PEERS)/%,$(JAX_PYTHON) $(TF_PYTHON) $(TORCH_PYTHON))

PYTHONS := --python jax=$(JAX_PYTHON) --python tensorflow=$(TF_PYTHON) --python torch=$(TORCH_PYTHON)

SAMPLED := activations backend initializers losses metrics optimizers random \
  $(foreach part,core linalg math numpy,ops/$(part)_test.py)

bench: PUBLISH := --publish docs
bench: bench-race bench-serving bench-generate bench-scaling bench-tracing bench-input bench-table \
  bench-files \
  bench-precision bench-small bench-profiling bench-ranks bench-cpp

# Like each peer, plait races in an environment of its own: Keras imports any framework it finds.
bench-environment: develop
	$(PYTHON) -m venv build/bench
	$(BIN)/pip wheel --quiet --no-build-isolation --no-deps --wheel-dir build/bench . \
	  $(UNITY_SETTING)
	build/bench/bin/pip uninstall --quiet --yes plait
	build/bench/bin/pip install --quiet build/bench/plait-*.whl

bench-race: bench-environment build/fma_peak $(OWN_PEERS:%/bin/python=%/ready)
	build/bench/bin/python bench/report.py --fma-peak build/fma_peak $(PYTHONS) $(PUBLISH) $(BENCH)

bench-serving: bench-environment \
  $(patsubst %/bin/python,%/ready,$(filter $(PEERS)/%,$(SERVING_PYTHON)))
	build/bench/bin/python bench/serving.py --peers $(SERVING_PYTHON) $(SERVING)

bench-generate: develop $(VENV)/keras-hub \
  $(patsubst %/bin/python,%/ready,$(filter $(PEERS)/%,$(LLAMA_PYTHON)))
	$(BIN)/python bench/generate.py --llama $(LLAMA_PYTHON) $(GENERATE)

bench-scaling: develop
	$(BIN)/python bench/scaling.py

bench-tracing: develop $(OWN_PEERS:%/bin/python=%/ready)
	$(BIN)/python bench/tracing.py $(PYTHONS) $(TRACING)

bench-input: develop $(OWN_PEERS:%/bin/python=%/ready)
	$(BIN)/python bench/input_pipeline.py $(PYTHONS)

bench-files: develop $(OWN_PEERS:%/bin/python=%/ready)
	$(BIN)/python bench/input_files.py $(PYTHONS)

bench-small: develop
	$(BIN)/python bench/small_calls.py

bench-precision: develop
	$(BIN)/python bench/precision.py $(PRECISION)

bench-profiling: develop
	$(BIN)/python bench/profiling.py

bench-ranks: develop mpi-packages
	$(BIN)/python bench/ranks.py $(RANKS)

bench-table: develop
	$(BIN)/python bench/three_ways.py

bench-cpp: develop
	$(BIN)/python bench/cpp_library.py

# Some of Keras's tests import TensorFlow or PyTorch, which the peers' environments lend.
conformance: develop $(VENV)/extra-test $(VENV)/extra-conformance $(OWN_PEERS:%/bin/python=%/ready)
	$(BIN)/python conformance/run.py --jobs $(JOBS) --borrow $(TF_PYTHON) --borrow $(TORCH_PYTHON) \
	  $(CASES)

# Four networks of keras.applications, beside JAX.
conformance-applications: develop $(VENV)/extra-test
	$(BIN)/python conformance/applications.py

# Every KerasHub backbone at toy size. The tests run a sample.
conformance-hub: develop $(VENV)/keras-hub
	$(BIN)/python conformance/hub.py --jobs $(JOBS) $(CASES)

# Real weights from huggingface.co, beside JAX.
conformance-presets: develop $(VENV)/extra-test $(VENV)/keras-hub
	$(BIN)/python conformance/presets.py $(CASES)

conformance-sample: develop $(VENV)/extra-test
	$(BIN)/python conformance/run.py --jobs $(JOBS) --every 4 $(SAMPLED)

build/fma_peak: bench/fma_peak.cpp | build-packages
	@mkdir -p build
	$(CXX) -std=c++20 -O2 -ffp-contract=fast -pthread $< -o $@

$(PEERS)/jax/ready: PEER := jax
$(PEERS)/tensorflow/ready: PEER := $(TENSORFLOW)
# TensorFlow and tf2onnx convert the models for the three runtimes.
$(PEERS)/serving/ready: PEER := $(TENSORFLOW) tf2onnx onnxruntime openvino ai-edge-litert
$(PEERS)/jax/ready $(PEERS)/tensorflow/ready $(PEERS)/serving/ready: | build-packages
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(KERAS) $(PEER)
	@touch $@

# pip compiles llama.cpp for this CPU.
$(PEERS)/llama/ready: | build-packages
	$(PYTHON) -m venv $(@D)
	CMAKE_ARGS=-DLLAVA_BUILD=OFF $(@D)/bin/pip install --quiet gguf llama-cpp-python
	@touch $@

$(PEERS)/torch/ready: | build-packages
	if command -v micromamba > /dev/null; then \
	  micromamba create --yes --quiet --prefix $(@D) -c conda-forge python=3.11 pytorch-cpu pip; \
	else \
	  $(PYTHON) -m venv $(@D) && $(@D)/bin/pip install --quiet torch; \
	fi
	$(@D)/bin/pip install --quiet $(KERAS)
	@touch $@
