# A folder that tries plait on a GPU machine with no network. The Makefile includes this file.
#
#   make gpu-bundle           write build/gpu-bundle; its README says how to run it
#   make rehearse-gpu-bundle  run a copy of it against the simulator, in a clean Python 3.12

.PHONY: gpu-bundle rehearse-gpu-bundle

OWN_PYTHON_312 := build/python-3.12/bin/python
# A version manager may have a python3.12 on the path that does not run.
FOUND_PYTHON_312 := $(shell python3.12 -c 'import ensurepip, sys; print(sys.executable)' 2> /dev/null)
BUNDLE_PYTHON ?= $(or $(FOUND_PYTHON_312),$(OWN_PYTHON_312))

# test-simulator makes build/driver_contract.
gpu-bundle: test-simulator build/fma_peak $(filter $(OWN_PYTHON_312),$(BUNDLE_PYTHON))
	$(MAKE) wheel PYTHON=$(BUNDLE_PYTHON)
	scripts/gpu-bundle/assemble build/gpu-bundle $(BUNDLE_PYTHON) build/wheel/repaired/plait-*.whl \
	  build/driver_contract build/fma_peak

rehearse-gpu-bundle: gpu-bundle simulator
	scripts/gpu-bundle/rehearse build/gpu-bundle $(BUNDLE_PYTHON) build/libcuda-simulator.so $(PARTS)
