# The wheel, and the environments that users install plait in. The Makefile includes this file.

.PHONY: wheel test-wheel test-extras test-lower-bounds

# The Python that installs the wheel, which need not be the one that built it.
USER_PYTHON ?= $(PYTHON)
USER_BIN := build/wheel/user/bin
PYTHON_TESTS = pytest --numprocesses $(JOBS) --dist loadfile --ignore tests/python/cuda $(TESTS)

wheel: build-packages
	scripts/build-wheel $(PYTHON) $(filter lib%,$(BUILD_PACKAGES))

test-wheel: wheel mpi-packages
	$(USER_PYTHON) -m venv --clear build/wheel/user
	$(USER_BIN)/pip install --quiet "$$(echo build/wheel/repaired/*.whl)[test,hub-light]"
	$(USER_BIN)/pip install --quiet --no-deps $(KERAS_HUB)
	$(USER_BIN)/python scripts/check-libraries
	$(USER_BIN)/$(PYTHON_TESTS)

# Each extra alone in a new environment, with a small program that needs it.
test-extras: wheel simulator
	for extra in cuda hub onnx; do \
	  $(USER_PYTHON) -m venv --clear build/wheel/user && \
	  $(USER_BIN)/pip install --quiet "$$(echo build/wheel/repaired/*.whl)[$$extra]" && \
	  $(SIMULATED) $(USER_BIN)/python tests/python/use_extra.py $$extra || exit 1; \
	done

OLDEST_BIN := build/oldest/bin
OLDEST_LISTS := build-tools dependencies extra-test extra-hub-light extra-cuda

build/oldest/ready: $(OLDEST_LISTS:%=$(VENV)/%)
	$(PYTHON) -m venv --clear $(@D)
	sed -E 's/^([A-Za-z0-9_-]+)>=/\1==/' $(^:=.txt) > $@.txt
	$(OLDEST_BIN)/pip install --quiet -r $@.txt
	$(OLDEST_BIN)/pip install --quiet --no-deps $(KERAS_HUB)
	@touch $@

test-lower-bounds: build/oldest/ready mpi-packages simulator
	@$(call install_editable,$(OLDEST_BIN)/pip,build/oldest.log) \
	  --config-settings=build-dir=build/oldest-python
	$(OLDEST_BIN)/$(PYTHON_TESTS)
	$(SIMULATED) $(OLDEST_BIN)/python tests/python/use_extra.py cuda
