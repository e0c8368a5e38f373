"""`keras.ops.image`."""

from typing import Any

from keras.src.backend.config import standardize_data_format

from keras_plait.src import random
from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.unsupported import missing_from
from plait import Tensor, image

__getattr__ = missing_from("keras.ops.image")


def rgb_to_grayscale(images: Any, data_format: str | None = None) -> Tensor:
    return image.rgb_to_grayscale(convert_to_tensor(images), standardize_data_format(data_format))


def rgb_to_hsv(images: Any, data_format: str | None = None) -> Tensor:
    return image.rgb_to_hsv(convert_to_tensor(images), standardize_data_format(data_format))


def hsv_to_rgb(images: Any, data_format: str | None = None) -> Tensor:
    return image.hsv_to_rgb(convert_to_tensor(images), standardize_data_format(data_format))


def sobel_edges(images: Any, data_format: str | None = None) -> Tensor:
    return image.sobel_edges(convert_to_tensor(images), standardize_data_format(data_format))


def gaussian_blur(
    images: Any, kernel_size: Any = (3, 3), sigma: Any = (1.0, 1.0), data_format: str | None = None
) -> Tensor:
    layout = standardize_data_format(data_format)
    return image.gaussian_blur(convert_to_tensor(images), kernel_size, sigma, layout)


def resize(
    images: Any,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: Any = 0.0,
    data_format: str | None = None,
) -> Tensor:
    if fill_mode != "constant":
        raise ValueError(
            f"Invalid value for argument `fill_mode`: {fill_mode!r} is not 'constant'."
        )
    return image.resize(
        convert_to_tensor(images),
        size,
        interpolation,
        antialias,
        crop_to_aspect_ratio,
        pad_to_aspect_ratio,
        fill_value,
        standardize_data_format(data_format),
    )


def scale_and_translate(
    images: Any,
    output_shape: Any,
    scale: Any,
    translation: Any,
    spatial_dims: Any,
    method: str,
    antialias: bool = True,
) -> Tensor:
    return image.scale_and_translate(
        convert_to_tensor(images), output_shape, scale, translation, spatial_dims, method, antialias
    )


def map_coordinates(
    inputs: Any, coordinates: Any, order: int, fill_mode: str = "constant", fill_value: Any = 0.0
) -> Tensor:
    x, positions = convert_to_tensor(inputs), convert_to_tensor(coordinates)
    return image.map_coordinates(x, positions, order, fill_mode, fill_value)


def affine_transform(
    images: Any,
    transform: Any,
    interpolation: str = "bilinear",
    fill_mode: str = "constant",
    fill_value: Any = 0,
    data_format: str | None = None,
) -> Tensor:
    x, layout = convert_to_tensor(images), standardize_data_format(data_format)
    numbers = convert_to_tensor(transform)
    return image.affine_transform(x, numbers, interpolation, fill_mode, fill_value, layout)


def compute_homography_matrix(start_points: Any, end_points: Any) -> Tensor:
    return image.homography(convert_to_tensor(start_points), convert_to_tensor(end_points))


def perspective_transform(
    images: Any,
    start_points: Any,
    end_points: Any,
    interpolation: str = "bilinear",
    fill_value: Any = 0,
    data_format: str | None = None,
) -> Tensor:
    x, start, end = map(convert_to_tensor, (images, start_points, end_points))
    layout = standardize_data_format(data_format)
    return image.perspective_transform(x, start, end, interpolation, fill_value, layout)


def elastic_transform(
    images: Any,
    alpha: Any = 20.0,
    sigma: Any = 5.0,
    interpolation: str = "bilinear",
    fill_mode: str = "reflect",
    fill_value: Any = 0.0,
    seed: Any = None,
    data_format: str | None = None,
) -> Tensor:
    x, layout = convert_to_tensor(images), standardize_data_format(data_format)
    return image.elastic_transform(
        x, random.draw_key(seed), alpha, float(sigma), interpolation, fill_mode, fill_value, layout
    )
