# Fuzzing the parsers that plait wrote, with libFuzzer under AddressSanitizer.
#
#   make fuzz                  run each of FUZZERS for FUZZ_SECONDS, JOBS at a time
#   make fuzz FUZZERS=jpeg     run one
#
# In build/fuzz, NAME.log has a run's output, corpus/NAME its inputs, and NAME-crash-* an input that
# failed. Give that file to build/fuzz/NAME_fuzzer to see the failure again.

.PHONY: fuzz fuzz-build

CPP_FUZZERS := $(patsubst tests/fuzz/%_fuzzer.cpp,%,$(wildcard tests/fuzz/*_fuzzer.cpp))
FUZZERS ?= $(CPP_FUZZERS)
FUZZ_SECONDS ?= 600

fuzz: fuzz-build
	@printf 'run-fuzzer-%s\n' $(FUZZERS) | xargs -P $(JOBS) -n 1 $(MAKE) --no-print-directory

fuzz-build: develop $(VENV)/extra-test
	@scripts/install-packages clang libclang-rt-dev
	cmake -S . -B build/fuzz -G Ninja -DPLAIT_FUZZ=ON -DPLAIT_UNITY=ON -DCMAKE_CXX_COMPILER=clang++ \
	  -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_CXX_FLAGS_FUZZ="-O1 -g1"
	cmake --build build/fuzz

$(CPP_FUZZERS:%=run-fuzzer-%): run-fuzzer-%:
	@PYTHONPATH=tests/python $(BIN)/python tests/fuzz/write_seeds.py $* build/fuzz/corpus/$*
	@PLAIT_NUM_THREADS=1 build/fuzz/$*_fuzzer build/fuzz/corpus/$* -artifact_prefix=build/fuzz/$*- \
	  -max_total_time=$(FUZZ_SECONDS) -timeout=60 -print_final_stats=1 2> build/fuzz/$*.log || \
	  { tail -n 60 build/fuzz/$*.log; exit 1; }
	@echo "$*: $$(grep DONE build/fuzz/$*.log)"
