# Keras's and KerasHub's own models and tests, on plait. The Makefile includes this file.

.PHONY: conformance conformance-sample conformance-applications conformance-hub conformance-presets

SAMPLED := activations backend initializers losses metrics optimizers random \
  $(foreach part,core linalg math numpy,ops/$(part)_test.py)

# Some of Keras's tests import TensorFlow or PyTorch, which the peers' environments lend.
conformance: develop $(VENV)/extra-test $(VENV)/extra-conformance $(OWN_PEERS:%/bin/python=%/ready)
	$(BIN)/python conformance/run.py --jobs $(JOBS) --borrow $(TF_PYTHON) --borrow $(TORCH_PYTHON) \
	  $(CASES)

# Four networks of keras.applications, beside JAX.
conformance-applications: develop $(VENV)/extra-test
	$(BIN)/python conformance/applications.py

# Every KerasHub backbone at toy size. The tests run a sample.
conformance-hub: develop $(VENV)/keras-hub
	$(BIN)/python conformance/hub.py --jobs $(JOBS) $(CASES)

# Real weights from huggingface.co, beside JAX.
conformance-presets: develop $(VENV)/extra-test $(VENV)/keras-hub
	$(BIN)/python conformance/presets.py $(CASES)

conformance-sample: develop $(VENV)/extra-test
	$(BIN)/python conformance/run.py --jobs $(JOBS) --every 4 $(SAMPLED)
