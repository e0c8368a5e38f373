"""`CenterCrop`, which takes an image of a symbolic size to be large enough."""

from typing import Any

from keras.src.layers.preprocessing.image_preprocessing.center_crop import CenterCrop

from keras_plait.preprocessing.stand_in import replace_methods
from keras_plait.src.ops.image import resize
from plait import Dim

_crop = CenterCrop._center_crop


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


def install() -> None:
    replace_methods(CenterCrop, _CenterCrop)
