# The stand-in for the CUDA driver, in tests/simulator. The Makefile includes this file.
#
#   make simulator       build build/libcuda-simulator.so
#   make test-simulator  run its own tests, and build/driver_contract against it
#   make lint-simulator  run clang-tidy on it

.PHONY: simulator test-simulator lint-simulator configure-simulator

# cuda.h, NVRTC and ptxas, so that no toolkit is needed.
CUDA_WHEELS := $(foreach part,runtime nvrtc nvcc,'nvidia-cuda-$(part)-cu12==12.9.*')
NVIDIA = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia

$(VENV)/cuda-wheels: | $(VENV)/build-tools
	$(BIN)/pip install --quiet $(CUDA_WHEELS)
	@touch $@

configure-simulator: test-packages $(VENV)/cuda-wheels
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
