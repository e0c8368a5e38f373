"""The models of the serving race. A builder takes the `keras` module and the batch size.

A model has one float32 input, of a fixed shape, and one output.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

Builder = Callable[[ModuleType, int], Any]


def mlp(keras: ModuleType, batch: int) -> Any:
    stack = [keras.layers.Dense(n, "relu") for n in (384, 384, 256, 128)]
    return keras.Sequential([keras.Input((256,), batch), *stack, keras.layers.Dense(32)])


def application(name: str, **options: object) -> Builder:
    def build(keras: ModuleType, batch: int) -> Any:
        image = keras.Input((224, 224, 3), batch)
        return getattr(keras.applications, name)(
            weights=None, input_tensor=image, classifier_activation=None, **options
        )

    return build


def encoder(keras: ModuleType, batch: int) -> Any:
    """DistilBERT's six blocks on 128 tokens."""
    layers = keras.layers
    x = start = keras.Input((128, 768), batch)
    for _ in range(6):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(12, 64)(x, x))
        wide = keras.ops.gelu(layers.Dense(3072)(x), approximate=True)
        x = layers.LayerNormalization()(x + layers.Dense(768)(wide))
    return keras.Model(start, x)


def tagger(keras: ModuleType, batch: int) -> Any:
    """Two bidirectional LSTMs on 100 frames of 80 features."""
    layers = keras.layers
    x = frames = keras.Input((100, 80), batch)
    for _ in range(2):
        x = layers.Bidirectional(layers.LSTM(192, return_sequences=True))(x)
    return keras.Model(frames, layers.Dense(40)(x))


def unet(keras: ModuleType, batch: int) -> Any:
    """Labels each pixel of a 160 x 160 image, through four levels."""
    layers = keras.layers

    def convolve_twice(x: Any, filters: int) -> Any:
        for _ in range(2):
            x = layers.Conv2D(filters, 3, padding="same", use_bias=False)(x)
            x = layers.ReLU()(layers.BatchNormalization()(x))
        return x

    x = image = keras.Input((160, 160, 3), batch)
    skips = []
    for filters in (32, 64, 128):
        skips.append(convolve_twice(x, filters))
        x = layers.MaxPooling2D()(skips[-1])
    x = convolve_twice(x, 256)
    for skip in reversed(skips):
        x = layers.Conv2DTranspose(skip.shape[-1], 2, strides=2)(x)
        x = convolve_twice(layers.Concatenate()([x, skip]), skip.shape[-1])
    return keras.Model(image, layers.Conv2D(8, 1)(x))


def wavenet(keras: ModuleType, batch: int) -> Any:
    """Eight gated, dilated, causal convolutions on 2,000 samples."""
    layers = keras.layers
    sound = keras.Input((2000, 1), batch)
    x = layers.Conv1D(64, 1)(sound)
    for level in range(8):
        value, gate = (
            layers.Conv1D(64, 2, padding="causal", dilation_rate=2**level, activation=name)(x)
            for name in ("tanh", "sigmoid")
        )
        x = x + layers.Conv1D(64, 1)(value * gate)
    return keras.Model(sound, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))


MODELS: dict[str, Builder] = {
    "mlp": mlp,
    "mobilenet": application("MobileNetV2"),
    "efficientnet": application("EfficientNetV2B0", include_preprocessing=False),
    "resnet50": application("ResNet50"),
    "encoder": encoder,
    "tagger": tagger,
    "unet": unet,
    "wavenet": wavenet,
    "densenet": application("DenseNet121"),
}
