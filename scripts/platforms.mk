# The builds that are too slow to run on every change. The Makefile includes this file.

.PHONY: sanitize-threads test-clang test-aarch64 test-newest-toolchain

# Builds the C++ tests in the folder $(1), with the CMake arguments $(2), and runs them.
define check
cmake -S . -B $(1) -G Ninja -DPLAIT_BUILD_TESTS=ON -DPLAIT_UNITY=ON -DCMAKE_BUILD_TYPE=Check $(2)
cmake --build $(1) --target plait_tests
ctest --test-dir $(1) --output-on-failure --no-tests=error -j $(JOBS) -R '^plait_tests_'
endef

QUICKLY := -DCMAKE_PROJECT_plait_INCLUDE=$(abspath cmake/OptimiseKernels.cmake)

# ThreadSanitizer cannot start threads in a forked child.
sanitize-threads: export GTEST_FILTER = Thread*:Function*:Dataset*:-*Forked*
sanitize-threads: export TSAN_OPTIONS = halt_on_error=1
sanitize-threads: test-packages
	$(call check,build/threads,-DCMAKE_CXX_FLAGS_CHECK="-O1 -g1 -fsanitize=thread")

test-clang: test-packages
	@scripts/install-packages clang
	$(call check,build/clang,-DCMAKE_CXX_COMPILER=clang++ $(QUICKLY))

# The kernels' tests alone, since emulation is slow.
test-aarch64: export GTEST_FILTER = Targets/*:Arm.*
test-aarch64: build-packages build/aarch64/sysroot/ready
	@scripts/install-packages g++-aarch64-linux-gnu qemu-user
	$(call check,build/aarch64,--toolchain cmake/aarch64.cmake $(QUICKLY))

build/aarch64/sysroot/ready:
	scripts/unpack-packages arm64 $(@D) $(filter lib%,$(BUILD_PACKAGES) $(TEST_PACKAGES))
	@touch $@

# conda-forge's newest compiler and libraries. It lacks two, which are Debian's.
CONDA := $(abspath build/conda/env)
CONDA_PACKAGES := gxx cmake ninja eigen fmt libhwy flatbuffers xxhash zlib libpng libjpeg-turbo \
  isa-l re2 libutf8proc gtest gmock
FROM_DEBIAN := $(abspath build/conda/debian)

build/conda/ready: | build-packages
	$(call with_micromamba,$(CONDA),$(CONDA_PACKAGES) python=$(NEWEST) pip)
	scripts/unpack-packages "$$(dpkg --print-architecture)" $(FROM_DEBIAN) libfarmhash-dev libprotozero-dev
	@touch $@

IN_CONDA = PATH="$(CONDA)/bin:$$PATH" CXX=$(CONDA)/bin/g++ CMAKE_PREFIX_PATH=$(CONDA):$(FROM_DEBIAN)/usr \
  CMAKE_LIBRARY_PATH=$(wildcard $(FROM_DEBIAN)/usr/lib/*-linux-gnu)

test-newest-toolchain: build/conda/ready $(VENV)/extra-test
	$(CONDA)/bin/python -m venv build/conda/venv
	build/conda/venv/bin/pip install --quiet -r $(VENV)/build-tools.txt -r $(VENV)/extra-test.txt
	$(IN_CONDA) $(call install_editable,build/conda/venv/bin/pip,build/conda/build.log) \
	  -Cbuild-dir=build/conda/build -Ccmake.define.PLAIT_BUILD_TESTS=ON \
	  -Ccmake.define.CMAKE_INSTALL_RPATH_USE_LINK_PATH=ON
	$(CONDA)/bin/ctest --test-dir build/conda/build --output-on-failure --no-tests=error -j $(JOBS)
	build/conda/venv/bin/pytest --numprocesses $(JOBS) $(addprefix tests/python/,ops data export tf)
