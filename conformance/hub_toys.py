"""Builds any of KerasHub's backbones at toy size, and makes up inputs for it."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import keras
import keras_hub
import numpy as np
from keras_hub.src.models.mobilenetv5.mobilenetv5_builder import convert_arch_def_to_stackwise
from keras_hub.src.models.vae.vae_backbone import VAEBackbone

WORDS = 40
IMAGE = (32, 32, 3)

# An argument gets the value of the first pattern that its name matches. One that has a default
# keeps it, unless the pattern is among the first `OVERRIDING`.
BY_NAME = [
    (r"image_shape$|^input_shape$", IMAGE),
    (r"^max_(\w+_)?sequence_length$", 16),
    (r"^linear_num_\w+_heads$", 2),
    (r"^linear_\w+_head_dim$", 4),
    (r"^sliding_window$", 3),
    (r"^top_k$", 2),
    (r"vocab", WORDS),
    (r"key_value_heads$", 1),
    (r"heads$", 2),
    (r"head_(dim|size)$", 8),
    (r"layer_types$", ["sliding_attention", "full_attention"]),
    (r"num_\w*layers|^depth", 2),
    (r"num_experts$|^num_query_tokens$|^num_queries$", 3),
    (r"patch_size$", 8),
    (r"^image_size$", IMAGE[0]),
    (r"intermediate|mlp_dim$|ffn_dim$", 24),
    (r"_dim$|hidden_size$", 16),
    (r"dropout", 0.0),
    (r"epsilon$", 1e-5),
    (r"^use_|_bias$", True),
    (r"^initializer_range$", 0.02),
]
OVERRIDING = 6


def find(name: str) -> Any:
    """Some parts are exported as layers, and some not at all."""
    if name == "VAEBackbone":
        return VAEBackbone
    return getattr(keras_hub.models, name, None) or getattr(keras_hub.layers, name)


def toy(name: str, /, **given: Any) -> Any:
    kind = find(name)
    arguments = (SPECIAL[name]() if name in SPECIAL else {}) | given
    for key, parameter in list(inspect.signature(kind.__init__).parameters.items())[1:]:
        if key in arguments or parameter.kind is parameter.VAR_KEYWORD:
            continue
        rules = BY_NAME if parameter.default is parameter.empty else BY_NAME[:OVERRIDING]
        if values := [value for pattern, value in rules if re.search(pattern, key)]:
            arguments[key] = values[0]
    return kind(**arguments)


def stackwise(**lists: Any) -> dict[str, Any]:
    return {f"stackwise_{name}": value for name, value in lists.items()}


def towers(family: str) -> dict[str, Any]:
    return {f"{side.lower()}_encoder": toy(f"{family}{side}Encoder") for side in ("Vision", "Text")}


def deep_resnet(size: int | None = 64) -> Any:
    stacks = stackwise(num_filters=[64, 8, 8, 8], num_blocks=[1] * 4, num_strides=[1, 2, 2, 2])
    return toy("ResNetBackbone", image_shape=(size, size, 3), **stacks)


def clip_text(name: str) -> Any:
    return toy("CLIPTextEncoder", name=name, intermediate_output_index=-2)


SPECIAL: dict[str, Callable[[], dict[str, Any]]] = {
    "BASNetBackbone": lambda: dict(
        image_encoder=deep_resnet(None), num_classes=1, image_shape=(64, 64, 3)
    ),
    "BLIP2Backbone": lambda: dict(
        vision_encoder=toy("BLIP2VisionEncoder"),
        qformer=toy("BLIP2QFormer", cross_attention_frequency=1),
        language_model=toy("BLIP2CustomOPT"),
    ),
    "CLIPBackbone": lambda: towers("CLIP"),
    "CSPNetBackbone": lambda: dict(
        stem_filters=8,
        stem_kernel_size=3,
        stem_strides=2,
        block_type="dark_block",
        stage_type="csp",
        expand_ratio=[2.0] * 2,
        block_ratio=[1.0] * 2,
        bottle_ratio=[0.5] * 2,
        **stackwise(depth=[1, 1], strides=[1, 2], num_filters=[8, 16]),
    ),
    "DFineBackbone": lambda: dict(
        backbone=toy("HGNetV2Backbone", out_features=["stage1", "stage2"]),
        out_features=["stage1", "stage2"],
        decoder_in_channels=[16, 16],
        encoder_in_channels=[8, 16],
        feat_strides=[4, 8],
        encode_proj_layers=[1],
        num_labels=3,
        num_denoising=0,
        learn_initial_query=False,
        anchor_image_size=IMAGE[:2],
        num_feature_levels=2,
        hidden_expansion=1.0,
        depth_multiplier=0.5,
        eval_idx=-1,
        decoder_n_points=[2, 2],
    ),
    "DeepLabV3Backbone": lambda: dict(
        image_encoder=deep_resnet(),
        image_shape=(64, 64, 3),
        spatial_pyramid_pooling_key="P4",
        low_level_feature_key="P2",
        upsampling_size=4,
        dilation_rates=[2],
    ),
    "DenseNetBackbone": lambda: stackwise(num_repeats=[1, 2]),
    "DepthAnythingBackbone": lambda: dict(
        image_encoder=toy("DINOV2Backbone", name="encoder"),
        reassemble_factors=[2, 1],
        neck_hidden_dims=[8, 16],
        head_in_index=-1,
        feature_keys=["stage1", "stage2"],
    ),
    "DINOV2Backbone": lambda: dict(position_embedding_shape=(24, 24)),
    "EfficientNetBackbone": lambda: dict(
        num_features=16,
        **stackwise(
            width_coefficients=[1.0] * 2,
            depth_coefficients=[1.0] * 2,
            kernel_sizes=[3, 3],
            num_repeats=[1, 2],
            input_filters=[8, 8],
            output_filters=[8, 16],
            expansion_ratios=[1, 2],
            squeeze_and_excite_ratios=[0.0, 0.25],
            strides=[1, 2],
            block_types=["fused", "unfused"],
        ),
    ),
    "FluxBackbone": lambda: dict(
        input_channels=8,
        mlp_ratio=2.0,
        axes_dim=[2, 2, 4],
        theta=100,
        image_shape=(4, 8),
        text_shape=(3, 8),
        image_ids_shape=(4, 3),
        text_ids_shape=(3, 3),
        y_shape=(8,),
    ),
    "Gemma3nBackbone": lambda: dict(
        pad_token_id=0,
        intermediate_size=[24, 24],
        hidden_activation="gelu_approximate",
        sliding_window=3,
        rope_theta=100.0,
        max_position_embeddings=32,
        hidden_size_per_layer_input=4,
        altup_num_inputs=2,
        laurel_rank=2,
    ),
    "HGNetV2Backbone": lambda: dict(
        depths=[1, 1],
        embedding_size=8,
        hidden_sizes=[8, 16],
        stem_channels=[3, 8, 8],
        hidden_act="relu",
        apply_downsample=[False, True],
        use_lightweight_conv_block=[False, True],
        stackwise_stage_filters=[[8, 4, 8, 1, 1, 3], [8, 8, 16, 1, 2, 3]],
    ),
    "MetaCLIP2Backbone": lambda: towers("MetaCLIP2"),
    "MiTBackbone": lambda: dict(
        layerwise_depths=[1, 1],
        layerwise_num_heads=[1, 2],
        layerwise_sr_ratios=[2, 1],
        max_drop_path_rate=0.1,
        layerwise_patch_sizes=[5, 3],
        layerwise_strides=[4, 2],
        hidden_dims=[8, 16],
    ),
    "MobileNetBackbone": lambda: dict(
        output_num_filters=16,
        depthwise_filters=8,
        depthwise_stride=2,
        depthwise_residual=False,
        last_layer_filter=16,
        squeeze_and_excite=0.5,
        **stackwise(
            expansion=[[16, 24]],
            num_blocks=[2],
            num_filters=[[8, 8]],
            kernel_size=[[3, 5]],
            num_strides=[[2, 1]],
            se_ratio=[[None, 0.25]],
            activation=[["relu", "hard_swish"]],
            padding=[[1, 2]],
        ),
    ),
    "MobileNetV5Backbone": lambda: (
        dict(use_msfa=False, num_features=16)
        | convert_arch_def_to_stackwise([["er_r1_k3_s2_e2_c8", "uir_r1_a3_k3_s1_e2_c8"]])
    ),
    "PaliGemmaBackbone": lambda: dict(vit_intermediate_dim=24),
    "PARSeqBackbone": lambda: dict(
        image_encoder=toy("ViTBackbone", use_class_token=False, name="image_encoder"),
        max_label_length=6,
    ),
    "Qwen3MoeBackbone": lambda: dict(head_dim=8),
    "ResNetBackbone": lambda: dict(
        input_conv_filters=[64],
        input_conv_kernel_sizes=[3],
        block_type="basic_block",
        **stackwise(num_filters=[64, 8], num_blocks=[1, 1], num_strides=[1, 2]),
    ),
    "RetinaNetBackbone": lambda: dict(
        image_encoder=deep_resnet(), image_shape=(64, 64, 3), min_level=3, max_level=6
    ),
    "RWKV7Backbone": lambda: dict(gate_lora=4, mv_lora=4, aaa_lora=4, decay_lora=4),
    "SAMBackbone": lambda: dict(
        image_encoder=toy("ViTDetBackbone"),
        mask_decoder=toy("SAMMaskDecoder", embedding_dim=16, iou_head_hidden_dim=8),
        prompt_encoder=toy(
            "SAMPromptEncoder",
            hidden_size=16,
            image_embedding_size=(4, 4),
            input_image_size=IMAGE[:2],
        ),
    ),
    "SAM3PromptableConceptBackbone": lambda: dict(
        vision_encoder=toy(
            "SAM3VisionEncoder",
            fpn_scale_factors=[4.0, 2.0, 1.0, 0.5],
            window_size=2,
            global_attn_indexes=[1],
        ),
        text_encoder=toy("SAM3TextEncoder"),
        geometry_encoder=toy("SAM3GeometryEncoder", roi_size=2),
        detr_encoder=toy("SAM3DetrEncoder"),
        detr_decoder=toy("SAM3DetrDecoder"),
        mask_decoder=toy("SAM3MaskDecoder", num_upsampling_stages=3),
    ),
    "SegFormerBackbone": lambda: dict(
        projection_filters=8,
        image_encoder=toy(
            "MiTBackbone",
            num_layers=4,
            layerwise_depths=[1] * 4,
            layerwise_num_heads=[1] * 4,
            layerwise_sr_ratios=[2, 1, 1, 1],
            layerwise_patch_sizes=[3] * 4,
            layerwise_strides=[2] * 4,
            hidden_dims=[4, 6, 8, 10],
        ),
    ),
    "SigLIPBackbone": lambda: towers("SigLIP"),
    "SigLIPTextEncoder": lambda: dict(max_sequence_length=6),
    "SmolLM3Backbone": lambda: dict(
        rope_layer_enabled_list=[True, False],
        layer_types=["attention"] * 2,
        max_position_embeddings=32,
        rope_theta=100.0,
        partial_rotary_factor=1.0,
    ),
    "StableDiffusion3Backbone": lambda: dict(
        mmdit_patch_size=2,
        mmdit_position_size=8,
        mmdit_qk_norm=None,
        mmdit_dual_attention_indices=None,
        vae=toy("VAEBackbone", name="vae"),
        clip_l=clip_text("clip_l"),
        clip_g=clip_text("clip_g"),
    ),
    "SwinTransformerBackbone": lambda: dict(depths=[2, 1], num_heads=[1, 2], window_size=2),
    "VAEBackbone": lambda: dict(
        sampler_method="mode",
        **{
            f"{side}_num_{what}": [size] * 4
            for side in ("encoder", "decoder")
            for what, size in (("filters", 32), ("blocks", 1))
        },
    ),
    "VGGBackbone": lambda: stackwise(num_repeats=[1, 2], num_filters=[4, 8]),
    "VideoPrismBackbone": lambda: dict(num_frames=2, num_auxiliary_layers=0),
    "ViTDetBackbone": lambda: dict(
        global_attention_layer_indices=[1], patch_size=8, window_size=2, num_output_channels=16
    ),
    "WhisperBackbone": lambda: dict(num_mels=8),
    "XceptionBackbone": lambda: stackwise(
        conv_filters=[[4, 8], [16, 16], [16, 16, 16], [16, 24]], pooling=[False, True, False, False]
    ),
}


def backbones() -> list[str]:
    general = ("Backbone", "FeaturePyramidBackbone")
    kinds = {
        kind.__name__ for name, kind in vars(keras_hub.models).items() if name.endswith("Backbone")
    }
    return sorted(kinds - set(general))


def language_models(backbone: str) -> list[Any]:
    """The tasks that generate text from token ids alone with that backbone."""
    kinds = {kind for kind in vars(keras_hub.models).values() if inspect.isclass(kind)}
    return [
        kind
        for kind in kinds
        if issubclass(kind, keras_hub.models.CausalLM)
        and kind.backbone_cls is find(backbone)
        and not re.match("BLIP2|Moonshine|PaliGemma|PARSeq|RWKV7|Gemma4Assistant", kind.__name__)
    ]


def inputs_for(model: Any, batch: int, length: int = 6) -> Any:
    rng = np.random.default_rng(batch)

    def made_up(tensor: Any) -> np.ndarray:
        is_image = len(tensor.shape) >= 4
        open_size = (
            16
            if is_image or "features" in tensor.name
            else 1024
            if "values" in tensor.name
            else length
        )
        shape = [batch, *(size or open_size for size in tensor.shape[1:])]
        if tensor.name == "masks":
            shape[1] = 1
        if "mask" in tensor.name and not is_image:
            values = np.ones(shape)
        elif re.search("segment|label", tensor.name):
            values = np.zeros(shape)
        elif "int" in tensor.dtype or "token" in tensor.name:
            values = rng.integers(1, WORDS, shape)
        else:
            # Examples that were alike on average would leave a batch's variance to rounding.
            values = (rng.random(shape).T * np.linspace(1, 0.2, batch)).T
        return values.astype(tensor.dtype)

    return keras.tree.map_structure(made_up, model.input)
