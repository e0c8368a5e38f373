# Every target sets up what it needs, starting from a fresh Debian or Ubuntu.
#
#   make demo   build plait into .venv, then train on ragged batches and print the figures
#   make test   run the C++ and Python tests
#   make lint   run the formatters, linters and type checker
#
# CONTRIBUTING.md lists the rest, which are in scripts/*.mk.

ifneq ($(shell uname -s),Linux)
  $(error plait needs Linux, and this is $(shell uname -s). A container or WSL 2 will do)
endif

PYTHON ?= python3
JOBS ?= $(shell nproc)
VENV := .venv
BIN := $(VENV)/bin
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
# With these the tests find the extension's objects in ccache, though pip builds that in another
# folder, and may set another locale.
export CXX
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_SLOPPINESS ?= locale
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

# Setting up

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

test-packages: build-packages
	@scripts/install-packages $(TEST_PACKAGES)

mpi-packages:
	@scripts/install-packages openmpi-bin

lint-packages:
	@scripts/install-packages $(LINT_PACKAGES)

# Makes an environment at $(1) with conda-forge's packages $(2).
define with_micromamba
@command -v micromamba > /dev/null || { echo "This needs micromamba, to install: $(2)"; exit 1; }
micromamba create --yes --quiet --prefix $(abspath $(1)) -c conda-forge $(2)
endef

# Installs the requirements at a path in pyproject.toml, and lists them in $@.txt.
define install_requirements
@$(BIN)/python -c 'import tomli; \
  print(*tomli.load(open("pyproject.toml", "rb"))$(1), sep="\n")' > $@.txt
@$(BIN)/pip install --quiet -r $@.txt
@touch $@
endef

$(BIN)/pip: | build-packages
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or \
	  sys.exit("plait needs Python 3.10 or later. Name one: make PYTHON=python3.11")'
	@echo "Making $(VENV)"
	@$(PYTHON) -m venv $(VENV)

$(VENV)/build-tools: pyproject.toml | $(BIN)/pip
	@$(BIN)/pip install --quiet tomli
	$(call install_requirements,["build-system"]["requires"])

$(VENV)/extra-%: $(VENV)/build-tools
	@echo "Installing the Python packages of plait[$*]"
	$(call install_requirements,["project"]["optional-dependencies"]["$*"])

# Its own requirements would bring TensorFlow.
KERAS_HUB := 'keras-hub~=0.32.0'
$(VENV)/keras-hub: $(VENV)/extra-hub-light
	$(BIN)/pip install --quiet --no-deps $(KERAS_HUB)
	@touch $@

$(VENV)/dependencies: $(VENV)/build-tools
	@echo "Installing plait's Python packages"
	$(call install_requirements,["project"]["dependencies"])

# Builds plait with the pip $(1), and keeps the log in $(2). Without isolation the build directory
# stays valid, so only what changed is compiled.
install_editable = scripts/show-progress $(2) \
  $(1) install --verbose --no-build-isolation --editable . $(UNITY_SETTING)

develop: $(VENV)/dependencies
	@echo "Building plait. From scratch that takes about 5 minutes of one core."
	@$(call install_editable,$(BIN)/pip,build/develop.log)

# The benchmark comes first, since the others use its peers.
include $(addprefix scripts/,bench.mk conformance.mk platforms.mk wheel.mk tracer.mk fuzz.mk \
  cuda.mk bundle.mk)
