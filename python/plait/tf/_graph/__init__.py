"""As much of TensorFlow 1's graph mode as a benchmark of a Keras model needs.

A graph's tensors are Keras's symbolic ones, and a session compiles what is fetched with
`tf.function`. Whatever involves no symbolic tensor still runs at once.
"""
