"""The time and memory of `fit` on a deep, wide network, with and without JIT.

TensorFlow itself reports the CPU's memory only with TF_CPU_ALLOCATOR_USE_BFC=true.
"""

import argparse
import time

import numpy as np
from plait.tf.keras.layers import Activation, BatchNormalization, Dense

import plait.tf as tf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--width", type=int, default=4096)
parser.add_argument("--depth", type=int, default=20)
args = parser.parse_args()

STEPS, BATCH_SIZE = 5, 64
x = np.random.default_rng(0).normal(size=(STEPS * BATCH_SIZE, args.width))


def measure(jit):
    tf.keras.backend.clear_session()
    tf.random.set_seed(0)
    tf.config.optimizer.set_jit(jit)
    model = tf.keras.Sequential([tf.keras.Input((args.width,))])
    for _ in range(args.depth):
        for layer in (Dense(args.width), BatchNormalization(), Activation("relu")):
            model.add(layer)
    model.compile(tf.keras.optimizers.SGD(lr=0.01), "mse")
    model.fit(x, x, BATCH_SIZE, verbose=0)

    tf.config.experimental.reset_memory_stats("CPU:0")
    start = time.perf_counter()
    loss = model.fit(x, x, BATCH_SIZE, verbose=0).history["loss"][-1]
    seconds = (time.perf_counter() - start) / STEPS
    peak = tf.config.experimental.get_memory_info("CPU:0")["peak"]
    print(f"jit={jit}: loss {loss:.4f}, {1e3 * seconds:.1f} ms a step, {peak / 2**20:.1f} MiB")
    return loss, peak


results = {jit: measure(jit) for jit in (False, True)}
