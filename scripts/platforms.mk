# The builds that are too slow to run on every change. The Makefile includes this file.

.PHONY: sanitize-threads test-clang test-aarch64 wheel test-wheel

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
test-aarch64: export GTEST_FILTER = Targets/*
test-aarch64: build-packages build/aarch64/sysroot/ready
	@scripts/install-packages g++-aarch64-linux-gnu qemu-user
	$(call check,build/aarch64,--toolchain cmake/aarch64.cmake $(QUICKLY))

build/aarch64/sysroot/ready:
	scripts/unpack-packages arm64 $(@D) $(filter lib%,$(BUILD_PACKAGES) $(TEST_PACKAGES))
	@touch $@

wheel: build-packages
	scripts/build-wheel $(PYTHON) $(filter lib%,$(BUILD_PACKAGES))

test-wheel: wheel mpi-packages
	$(PYTHON) -m venv --clear build/wheel/user
	build/wheel/user/bin/pip install --quiet "$$(echo build/wheel/repaired/*.whl)[test,hub]"
	build/wheel/user/bin/pip install --quiet --no-deps $(KERAS_HUB)
	build/wheel/user/bin/python scripts/check-libraries
	build/wheel/user/bin/pytest --numprocesses $(JOBS) --dist loadfile $(TESTS)
