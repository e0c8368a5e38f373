"""plait's Keras backend, under the name by which Keras looks for it.

Python imports this package at start-up, for `hook`, so it must stay empty.
"""
