"""The namespaces that input pipelines use."""

import plait.data
from plait.tf import _arrays
from plait.tf._names import module

__all__ = ["data", "strings"]

data = module(
    "data", plait.data, experimental=module("data.experimental", AUTOTUNE=plait.data.AUTOTUNE)
)
strings = module("strings", to_hash_bucket_fast=_arrays.to_hash_bucket_fast)
