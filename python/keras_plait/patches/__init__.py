"""Every change that the backend makes to Keras: `table` lists them, and `applying` makes them.

This and `table` are imported with Keras on any backend, so they import nothing of plait or Keras.
"""
