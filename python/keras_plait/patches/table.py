"""The patches of Keras and KerasHub, each with its reason."""

from typing import NamedTuple

CONFIG = "keras.src.backend.config"


class Patch(NamedTuple):
    """It is applied as soon as `module` has run, before others import its functions by name."""

    module: str
    # The module's functions, classes or "Class.method"s. A Keras that lacks one is refused.
    targets: str
    # A function under `keras_plait`. It gets each target and `arguments`, and returns the
    # target's replacement, or None if it changed the target in place.
    by: str
    reason: str
    arguments: tuple[str, ...] = ()
    # If set, `by` gets nothing, and is imported and run once, when a target is first called.
    on_first_use: bool = False


def _feature(module: str, targets: str, part: str, reason: str) -> Patch:
    return Patch(module, targets, f"preprocessing.{part}.install", reason, on_first_use=True)


_OVERRIDES = "user_functions.convert_overrides"
_ATTRIBUTE = "user_functions.convert_attribute"
_BRANCHES = "Keras calls the user's function itself, and that may branch on tensors."
_NEEDS_TF = "Keras computes this with TensorFlow on every backend."
_OVERWRITES = "Keras writes over the earlier file, which a failure would destroy."
_AVERAGES = "Ranks must apply the mean of their gradients, in a custom train_step too."

PATCHES = (
    # The backend itself.
    Patch(CONFIG, "is_unofficial_backend_allowed", "patches.backend.allow_plait",
          "KERAS_ALLOW_UNOFFICIAL_BACKEND would do this, but for child processes too."),
    Patch("keras", "saving", "patches.backend.register_layers",
          "A file that holds one of plait's layers must load with no further import."),
    # Dtypes and shapes.
    Patch(CONFIG, "set_x64_mode", "patches.backend.keep_explicit_x64",
          "Keras's layers would compute an explicit float64 in float32."),
    Patch("keras.src.dtype_policies.dtype_policy", "DTypePolicy.convert_input",
          "patches.backend.keep_float64_arrays",
          "An array would be rounded to float32 on its way into a float64 layer."),
    Patch("keras.src.backend.common.dtypes", "standardize_dtype", "patches.backend.accept_strings",
          "Keras knows only TensorFlow's dtype for strings, and plait's tensors report NumPy's."),
    Patch("keras.src.backend.common.standardization", "standardize_shape",
          "patches.backend.accept_symbolic_sizes",
          "Keras would call int on a symbolic size, and so tie the trace to one batch size."),
    Patch("keras.src.layers.activations.softmax", "Softmax.call", "patches.backend.mask_any_size",
          "Keras asks whether each size of the mask is 1, which would tie the trace to that."),
    # Tracing.
    Patch("keras.src.layers", "AugMix._is_tracing", "patches.backend.as_if_tracing",
          "AugMix would read a random choice in Python, and draw other numbers than a trace."),
    Patch("keras.src.layers",
          "HashedCrossing Hashing IntegerLookup RandomCrop RandomPerspective RandomRotation "
          "RandomShear RandomTranslation RandomZoom StringLookup TextVectorization",
          "patches.backend.allow_compiling",
          "Keras marks these as unfit for compiling, so their whole model would run op by op."),
    Patch("keras.src.layers.layer", "Layer._resolve_and_populate_arg",
          "context_arguments.noting_uses",
          "A scan's body is traced once, so no layer may inherit `training` from its last run."),
    Patch("keras.src.layers.core.lambda_layer", "Lambda", _ATTRIBUTE, _BRANCHES, ("function",)),
    Patch("keras.src.losses.loss", "Loss", _OVERRIDES, _BRANCHES, ("call",)),
    Patch("keras.src.losses.losses", "LossFunctionWrapper", _ATTRIBUTE, _BRANCHES, ("fn",)),
    Patch("keras.src.metrics.metric", "Metric", _OVERRIDES, _BRANCHES, ("update_state", "result")),
    Patch("keras.src.metrics.reduction_metrics", "MeanMetricWrapper", _ATTRIBUTE, _BRANCHES,
          ("_fn",)),
    Patch("keras.src.optimizers.schedules.learning_rate_schedule", "LearningRateSchedule",
          _OVERRIDES, _BRANCHES, ("__call__",)),
    # Saving.
    Patch("keras.src.saving.saving_lib", "save_model save_weights_only",
          "patches.saving.atomically", _OVERWRITES),
    Patch("keras.src.legacy.saving.legacy_h5_format", "save_model_to_hdf5",
          "patches.saving.atomically", _OVERWRITES),
    Patch("keras.src.models.model", "Model.export", "patches.saving.export_with_plait",
          "Keras exports only through TensorFlow, JAX or PyTorch."),
    # Several ranks. A process may join them after these have been imported by name.
    Patch("keras.src.losses.loss", "reduce_weighted_values", "ranks.over_whole_batch",
          "A rank's loss must be its share of the whole batch's."),
    Patch("keras.src.metrics.reduction_metrics", "Mean.update_state", "ranks.counting_batches_once",
          "One process counts a scalar once, so the ranks must share that count."),
    Patch("keras.src.optimizers.base_optimizer", "BaseOptimizer.apply", "ranks.averaging_gradients",
          _AVERAGES),
    Patch("keras.src.optimizers.loss_scale_optimizer", "LossScaleOptimizer.apply",
          "ranks.averaging_gradients", _AVERAGES),
    Patch("keras.src.saving.saving_api", "save_model save_weights", "ranks.on_first_rank",
          "Every rank would write the same file."),
    Patch("keras.src.utils.io_utils", "print_msg", "ranks.on_first_rank",
          "Every rank would print the same line."),
    # Features, which a program that does not use them never imports.
    _feature("keras.src.layers", "IntegerLookup.__init__ StringLookup.__init__", "lookup",
             _NEEDS_TF),
    _feature("keras.src.layers.preprocessing.index_lookup", "IndexLookup.__init__", "lookup",
             _NEEDS_TF),
    _feature("keras.src.layers", "Hashing.__init__ HashedCrossing.__init__", "hashing", _NEEDS_TF),
    _feature("keras.src.layers", "TextVectorization.__init__", "text", _NEEDS_TF),
    _feature("keras.src.layers", "Discretization.__init__ Normalization.__init__", "feature_space",
             _NEEDS_TF),
    _feature("keras.src.layers.preprocessing.feature_space", "FeatureSpace.__init__",
             "feature_space", _NEEDS_TF),
    _feature("keras.src.layers", "CenterCrop.__init__ RandomCrop.__init__", "cropping",
             "Keras needs sizes and offsets as Python integers, which a trace does not have."),
    _feature("keras.src.utils.image_dataset_utils", "paths_and_labels_to_dataset", "loaders",
             _NEEDS_TF),
    _feature("keras.src.utils.text_dataset_utils", "paths_and_labels_to_dataset", "loaders",
             _NEEDS_TF),
    _feature("keras.src.utils.timeseries_dataset_utils", "_timeseries_dataset_tf", "loaders",
             _NEEDS_TF),
    _feature("keras.src.callbacks.tensorboard", "TensorBoard.__init__", "tensorboard",
             "Keras writes event files with TensorFlow on every backend."),
)  # fmt: skip

_MODELS = "keras_hub.src.models"
_GENERATORS = {
    "causal_lm": "CausalLM",
    "text_to_image": "TextToImage",
    "image_to_image": "ImageToImage",
    "inpaint": "Inpaint",
}

HUB_PATCHES = (
    Patch("keras_hub.src.api_export", "keras_hub_export", "hub.branches.restore_mask_functions",
          "KerasHub imports two functions from where Keras 3.15 had them."),
    Patch(f"{_MODELS}.roformer_v2.roformer_v2_attention", "RoformrPositionalEmbedding.align",
          "hub.branches.align_by_expanding",
          "Except on JAX it indexes with a list of slices, which NumPy's rules refuse."),
    Patch(f"{_MODELS}.depth_anything.interpolate", "interpolate",
          "hub.branches.resize_with_aligned_corners",
          "It calls each backend's own resize, and raises on any other backend."),
    Patch("keras_hub.src.utils.transformers.export.hf_exporter", "keras",
          "hub.branches.as_if_on_jax",
          "It writes weights through NumPy for JAX, and refuses a backend that it does not know."),
    Patch(f"{_MODELS}.stable_diffusion_3.flow_match_euler_discrete_scheduler",
          "FlowMatchEulerDiscreteScheduler.set_sigmas", "hub.generation.keeping_schedule",
          "Each call makes a new tensor of noise levels, which would need a new trace."),
    Patch("keras_hub.src.layers.preprocessing.preprocessing_layer",
          "PreprocessingLayer._check_quantize_args", "hub.branches.declining_quantization",
          "A model's `quantize` would raise halfway, at a preprocessor that has not been called."),
    Patch("keras_hub.src.utils.tensor_utils", "strip_to_ragged",
          "hub.branches.strip_without_tensorflow",
          "Several preprocessors need TensorFlow just to drop the padding from generated tokens."),
    Patch("keras_hub.src.utils.pipeline_model", "_build_dataset",
          "hub.datasets.building_from_datasets", "A task would take a Dataset for one array."),
    *(Patch(f"{_MODELS}.{module}", f"{task}._normalize_generate_inputs",
            "hub.datasets.generating_from_datasets", "A task would take a Dataset for one prompt.")
      for module, task in _GENERATORS.items()),
    *(Patch(f"{_MODELS}.{module}", f"{task}.make_generate_function", "hub.generation.compiling",
            "KerasHub compiles generation only for TensorFlow and JAX.")
      for module, task in _GENERATORS.items()),
)  # fmt: skip

MODULES = frozenset(patch.module for patch in PATCHES + HUB_PATCHES)
