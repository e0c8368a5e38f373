# The benchmark, which bench/README.md describes. The Makefile includes this file.
# Each peer has an environment of its own, since their requirements conflict.

BENCH_PARTS := $(addprefix bench-,race serving generate scaling tracing input files table precision \
  small memory profiling ranks cpp)
.PHONY: bench bench-environment $(BENCH_PARTS)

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

bench: PUBLISH := --publish docs
bench: $(BENCH_PARTS)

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

bench-memory: develop $(VENV)/extra-test
	KERAS_BACKEND=plait PLAIT_NUM_THREADS=2 $(BIN)/python tests/python/keras/test_memory.py
	$(BIN)/python examples/deep_model.py
	$(BIN)/python examples/deep_model.py --no-jit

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
