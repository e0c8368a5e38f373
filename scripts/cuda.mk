# The CUDA back end, tested on the stand-in for its driver. The Makefile includes this file.
#
#   make test-cuda         all the tests of the GPU; test-cuda-quick is the part in `make test`
#   make conformance-cuda  conformance-sample, on the GPU
#   make simulator         build build/libcuda-simulator.so
#   make test-simulator    run its own tests, and build/driver_contract against it
#   make lint-simulator    run clang-tidy on it

.PHONY: test-cuda test-cuda-quick conformance-cuda
.PHONY: simulator test-simulator lint-simulator configure-simulator

# cuda.h, NVRTC and ptxas, so that no toolkit is needed.
CUDA_WHEELS := $(foreach part,runtime nvrtc nvcc,'nvidia-cuda-$(part)-cu12==12.9.*')
NVIDIA = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia

$(VENV)/cuda-wheels: | $(VENV)/build-tools
	$(BIN)/pip install --quiet $(CUDA_WHEELS)
	@touch $@

configure-simulator: test-packages $(VENV)/cuda-wheels
	@scripts/install-packages libblas3
	cmake -S tests/simulator -B build/simulator -G Ninja --log-level=WARNING \
	  -DCUDA_WHEELS=$(NVIDIA) -DSIMULATOR_OUTPUT=$(abspath build)

simulator: configure-simulator
	cmake --build build/simulator --target cuda-simulator

test-simulator: configure-simulator
	cmake --build build/simulator
	ctest --test-dir build/simulator --output-on-failure --no-tests=error -j $(JOBS)

# A build folder of its own leaves out the options that only GCC knows.
lint-simulator: test-packages lint-packages $(VENV)/cuda-wheels
	cmake -S tests/simulator -B build/simulator-tidy -G Ninja --log-level=WARNING \
	  -DCUDA_WHEELS=$(NVIDIA) -DSIMULATOR_WIDE_COPIES=OFF
	@sed -n 's/^ *"file": "\(.*\)".*/\1/p' build/simulator-tidy/compile_commands.json | \
	  xargs -P $(JOBS) -n 1 clang-tidy -p build/simulator-tidy --quiet --config-file=.clang-tidy \
	  --header-filter=/tests/simulator/

# A request beyond the simulated card's memory must be refused, not tried on the host.
SIMULATED := PLAIT_CUDA_DRIVER=$(abspath build/libcuda-simulator.so) \
  PLAIT_SIMULATOR_MEMORY=4000000000 PLAIT_CACHE_DIR=$(abspath build/cuda/cache)
BY_DEFAULT := $(SIMULATED) PLAIT_DEVICE=cuda PLAIT_TF32=0
dump_to = PLAIT_CUDA_DUMP=$(abspath build/cuda/sources/$(1))
PYTEST := $(BIN)/pytest --numprocesses $(JOBS)
WORKLOADS := tests/python/cuda/test_workloads.py
COUNTS := tests/python/cuda/test_launch_counts.py
# The tests of the engine, which hold on any device.
ENGINE_TESTS := $(addprefix tests/python/,data export ops summary trace transforms test_concurrency.py)

test-cuda-quick: test-simulator test-cpp develop mpi-packages $(VENV)/extra-test
	rm -rf build/cuda/sources
	$(BY_DEFAULT) $(call dump_to,other) PLAIT_NVRTC=$(NVIDIA)/cuda_nvrtc/lib/libnvrtc.so.12 \
	  build/test/tests/plait_tests --gtest_brief=1 --gtest_filter='OnGpu.*'
	$(SIMULATED) $(call dump_to,other) $(PYTEST) tests/python/cuda --ignore $(WORKLOADS) -m 'not slow'
	$(SIMULATED) $(BIN)/pytest tests/python/test_docs.py -k 'gpu.md or cuda'
	$(SIMULATED) $(call dump_to,race) $(PYTEST) $(WORKLOADS) -m 'not slow'
	$(BY_DEFAULT) $(call dump_to,other) $(PYTEST) -k 'equals_eager and 0]' \
	  tests/python/ops/test_random_graphs.py tests/python/trace/test_random_programs.py
	$(BIN)/python tests/python/cuda/assemble.py build/cuda/sources/race --refuse-spills --for 75 120

test-cuda: test-cuda-quick
	$(SIMULATED) $(call dump_to,other) $(PYTEST) tests/python/cuda --ignore $(COUNTS) -m slow
	$(SIMULATED) $(call dump_to,race) $(PYTEST) $(COUNTS)
	$(BY_DEFAULT) $(call dump_to,other) $(PYTEST) $(ENGINE_TESTS)
	$(BIN)/python tests/python/cuda/assemble.py build/cuda/sources/race --refuse-spills
	$(BIN)/python tests/python/cuda/assemble.py build/cuda/sources/other

conformance-cuda: simulator
	$(BY_DEFAULT) $(MAKE) conformance-sample
