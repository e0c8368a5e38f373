"""Puts the parts of Keras that need TensorFlow on every backend onto plait's kernels.

Keras's classes stay, with their checks, configurations and files. Their modules get a stand-in for
the few names of TensorFlow that those use, and the methods that compute are replaced. Each part is
installed on its first use, as `patches.table` lists.
"""
