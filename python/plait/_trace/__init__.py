"""The tracer: from a Python function and its arguments to a trace, its guards and its results."""
