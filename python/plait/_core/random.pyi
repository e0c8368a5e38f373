# Written by python/bindings/write_stubs.py.
"""Counter-based random numbers."""
