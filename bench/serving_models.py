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


MODELS: dict[str, Builder] = {
    "mlp": mlp,
    "mobilenet": application("MobileNetV2"),
    "efficientnet": application("EfficientNetV2B0", include_preprocessing=False),
    "resnet50": application("ResNet50"),
    "encoder": encoder,
}
