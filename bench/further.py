"""Six models added after the tuning on the nine workloads, as plain Keras programs.

KERAS_BACKEND=jax python further.py resnet50 [--jit on|off] [--seconds 5]
"""

from collections.abc import Callable

import stopwatch
from workloads import LOGITS, by_epoch, floats, ints, keras, layers, on_batches

Call = Callable[[], tuple[float, float]]


def resnet50(jit: bool) -> Call:
    """ResNet50 on 96x96 images, batch 16, SGD with momentum."""
    model = keras.applications.ResNet50(weights=None, input_shape=(96, 96, 3), classes=100)
    optimizer = keras.optimizers.SGD(1e-3, momentum=0.9)
    model.compile(optimizer, "sparse_categorical_crossentropy", jit_compile=jit)
    return on_batches(model, floats(64, 96, 96, 3), ints(100, 64))


def odd_sizes(jit: bool) -> Call:
    """37-53-29-7 with ELU and tanh, Huber loss, RMSprop, batch 45 through Model.fit."""
    stack = [layers.Dense(53, "elu"), layers.Dense(29, "tanh"), layers.Dense(7)]
    model = keras.Sequential([keras.Input((37,)), *stack])
    model.compile("rmsprop", "huber", metrics=["mae"], jit_compile=jit)
    return by_epoch(model, floats(22_500, 37), floats(22_500, 7), 45)


def tagger(jit: bool) -> Call:
    """A bidirectional GRU of 96 tags each of 50 tokens, batch 48, AdamW."""
    tokens = keras.Input((50,), dtype="int32")
    x = layers.Embedding(5000, 48)(tokens)
    x = layers.Bidirectional(layers.GRU(96, return_sequences=True))(x)
    model = keras.Model(tokens, layers.Dense(17)(x))
    model.compile("adamw", LOGITS, jit_compile=jit)
    return on_batches(model, ints(5000, 192, 50), ints(17, 192, 50))


def unet(jit: bool) -> Call:
    """A U-Net of three levels on 64x64 images, batch 8, binary cross-entropy, Nadam."""
    x = image = keras.Input((64, 64, 3))
    skips = []
    for filters in (24, 48):
        skips.append(layers.Conv2D(filters, 3, padding="same", activation="silu")(x))
        x = layers.AveragePooling2D(2)(skips[-1])
    x = layers.Conv2D(96, 3, padding="same", activation="silu")(x)
    for skip in reversed(skips):
        x = layers.Conv2DTranspose(skip.shape[-1], 2, strides=2)(x)
        x = layers.Concatenate()([x, skip])
        x = layers.Conv2D(skip.shape[-1], 3, padding="same", activation="silu")(x)
    model = keras.Model(image, layers.Conv2D(1, 1, activation="sigmoid")(x))
    model.compile("nadam", "binary_crossentropy", jit_compile=jit)
    return on_batches(model, floats(32, 64, 64, 3), floats(32, 64, 64, 1).round())


def text_convnet(jit: bool) -> Call:
    """Embedding 20,000 x 96, two 1-D convolutions, 200 tokens, batch 40, Adamax with clipping."""
    stack = [keras.Input((200,), dtype="int32"), layers.Embedding(20_000, 96)]
    stack += [layers.Conv1D(160, 5, strides=2, activation="leaky_relu") for _ in range(2)]
    stack += [layers.GlobalMaxPooling1D(), layers.Dropout(0.2), layers.Dense(1, "sigmoid")]
    model = keras.Sequential(stack)
    optimizer = keras.optimizers.Adamax(global_clipnorm=1.0)
    model.compile(optimizer, "binary_crossentropy", jit_compile=jit)
    return on_batches(model, ints(20_000, 160, 200), floats(160, 1).round())


def efficientnet(jit: bool) -> Call:
    """EfficientNetB0 predicts one 224x224 image."""
    model = keras.applications.EfficientNetB0(weights=None)
    model.compile(jit_compile=jit)
    x = 255 * floats(1, 224, 224, 3)
    return lambda: (float(model.predict_on_batch(x)[0, 0]), 1)


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    stopwatch.main(globals(), keras.backend.backend())
