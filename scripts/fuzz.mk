# Fuzzing the parsers that plait wrote, with libFuzzer under AddressSanitizer.
#
#   make fuzz                  run each of FUZZERS for FUZZ_SECONDS, JOBS at a time
#   make fuzz FUZZERS=jpeg     run one. Those of fuzz_python.py are named as in python-csv
#
# In build/fuzz, NAME.log has a run's output, corpus/NAME its inputs, and NAME-crash-* an input that
# failed. Give that file to build/fuzz/NAME_fuzzer to see the failure again. Python's are in
# build/fuzz/python/NAME.

.PHONY: fuzz fuzz-build

CPP_FUZZERS := $(patsubst tests/fuzz/%_fuzzer.cpp,%,$(wildcard tests/fuzz/*_fuzzer.cpp))
# Asked for only when it is used, since that needs plait built.
PYTHON_FUZZERS = $(addprefix python-,$(shell $(BIN)/python tests/fuzz/fuzz_python.py))
FUZZERS ?= $(CPP_FUZZERS) $(PYTHON_FUZZERS)
FUZZ_SECONDS ?= 600

fuzz: fuzz-build
	@printf 'run-fuzzer-%s\n' $(FUZZERS) | xargs -P $(JOBS) -n 1 $(MAKE) --no-print-directory

fuzz-build: develop $(VENV)/extra-test $(VENV)/extra-fuzz
	@scripts/install-packages clang libclang-rt-dev
	cmake -S . -B build/fuzz -G Ninja -DPLAIT_FUZZ=ON -DPLAIT_UNITY=ON -DCMAKE_CXX_COMPILER=clang++ \
	  -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_CXX_FLAGS_FUZZ="-O1 -g1"
	cmake --build build/fuzz

# Runs the command $(2) as the fuzzer $(1).
define run_fuzzer
@PLAIT_NUM_THREADS=1 $(2) -max_total_time=$(FUZZ_SECONDS) -print_final_stats=1 \
  > build/fuzz/$(1).log 2>&1 || { tail -n 60 build/fuzz/$(1).log; exit 1; }
@echo "$(1): $$(grep DONE build/fuzz/$(1).log)"
endef

$(CPP_FUZZERS:%=run-fuzzer-%): run-fuzzer-%:
	@PYTHONPATH=tests/python $(BIN)/python tests/fuzz/write_seeds.py $* build/fuzz/corpus/$*
	$(call run_fuzzer,$*,build/fuzz/$*_fuzzer build/fuzz/corpus/$* -artifact_prefix=build/fuzz/$*- -timeout=60)

run-fuzzer-python-%:
	$(call run_fuzzer,python-$*,$(BIN)/python tests/fuzz/fuzz_python.py $*)
