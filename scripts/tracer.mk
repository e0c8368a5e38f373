# The tracer reads bytecode, which each Python changes. The Makefile includes this file.
#
#   make test-newest-python  run the tracer's tests on the newest Python that Keras runs on
#   make fuzz-programs       compare PROGRAMS generated programs, eager and compiled, on both Pythons
#   make test-verified       run the examples, and Keras's trainer and layer tests, under PLAIT_VERIFY

.PHONY: develop-newest-python test-newest-python fuzz-programs test-verified

NEWEST := 3.14
OWN_NEWEST_PYTHON := build/python-$(NEWEST)/bin/python
# A version manager may have one on the path that does not run.
FOUND_NEWEST_PYTHON := $(shell python$(NEWEST) -c 'import ensurepip, sys; print(sys.executable)' \
  2> /dev/null)
NEWEST_PYTHON ?= $(or $(FOUND_NEWEST_PYTHON),$(OWN_NEWEST_PYTHON))
NEWEST_BIN := build/newest/bin

# conda-forge's Python of that version.
build/python-%/bin/python:
	$(call with_micromamba,build/python-$*,python=$* pip)

build/newest/ready: pyproject.toml $(VENV)/build-tools | $(filter $(OWN_NEWEST_PYTHON),$(NEWEST_PYTHON))
	$(NEWEST_PYTHON) -m venv $(@D)
	$(NEWEST_BIN)/pip install --quiet -r $(VENV)/build-tools.txt pytest pytest-xdist hypothesis
	@touch $@

develop-newest-python: build/newest/ready
	@$(call install_editable,$(NEWEST_BIN)/pip,build/newest.log) \
	  --config-settings=build-dir=build/newest-python

test-newest-python: develop-newest-python
	$(NEWEST_BIN)/pytest --numprocesses $(JOBS) --dist loadfile tests/python/trace \
	  tests/python/keras/test_tracing.py tests/python/keras/test_settings.py \
	  tests/python/keras/test_train_loop_example.py

PROGRAMS ?= 20000

fuzz-programs: develop develop-newest-python
	$(BIN)/python tests/python/trace/fuzz_programs.py --count $(PROGRAMS) --jobs $(JOBS)
	$(NEWEST_BIN)/python tests/python/trace/fuzz_programs.py --count $(PROGRAMS) --jobs $(JOBS)

test-verified: export PLAIT_VERIFY = 1
test-verified: develop $(VENV)/extra-test
	mkdir -p build/verified
	cd build/verified && for example in $(abspath $(filter-out %/graph_benchmark.py,$(wildcard examples/*.py examples/*/*.py))); do \
	  KERAS_BACKEND=plait $(abspath $(BIN))/python $$example > /dev/null || exit 1; done
	$(BIN)/pytest tests/python/test_docs.py -k examples
	$(MAKE) conformance CASES="trainers layers"
