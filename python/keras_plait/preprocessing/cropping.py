"""`CenterCrop` on images of a symbolic size, and `RandomCrop` at offsets that are tensors."""

from typing import Any

from keras.src.layers.preprocessing.image_preprocessing.center_crop import CenterCrop
from keras.src.layers.preprocessing.image_preprocessing.random_crop import RandomCrop

import plait
from keras_plait.preprocessing.stand_in import replace_methods
from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.ops.image import resize
from plait import Dim

_crop = CenterCrop._center_crop
_crop_at = RandomCrop._random_crop


class _CenterCrop:
    def _center_crop(self: Any, inputs: Any, interpolation: str = "bilinear") -> Any:
        layout, wanted = self.data_format, (self.height, self.width)
        height, width = inputs.shape[-2:] if layout == "channels_first" else inputs.shape[-3:-1]
        is_symbolic = isinstance(height, Dim) or isinstance(width, Dim)
        if is_symbolic and (height < self.height or width < self.width):
            return resize(
                inputs, wanted, interpolation, crop_to_aspect_ratio=True, data_format=layout
            )
        return _crop(self, inputs, interpolation)


class _RandomCrop:
    def _random_crop(
        self: Any, images: Any, transformation: Any, interpolation: str = "bilinear"
    ) -> Any:
        if not isinstance(transformation[0], plait.Tensor):
            return _crop_at(self, images, transformation, interpolation)
        # Keras draws the offsets only where the crop fits, so nothing needs resizing.
        x = convert_to_tensor(images)
        starts, sizes = [0] * x.ndim, list(x.shape)
        starts[self.height_axis], starts[self.width_axis] = transformation
        sizes[self.height_axis], sizes[self.width_axis] = self.height, self.width
        return plait.dynamic_slice(x, starts, sizes)


def install() -> None:
    replace_methods(RandomCrop, _RandomCrop)
    replace_methods(CenterCrop, _CenterCrop)
