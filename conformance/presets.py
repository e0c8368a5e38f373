"""Checks KerasHub's models with real weights from huggingface.co against JAX.

python conformance/presets.py [NAME ...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

TOLERANCE = 1e-3
TEXTS = ["The quick brown fox", "A compiler turns a program into", "Café prices rose by 5%"]

Results = dict[str, Any]


def distilgpt2(models: Any) -> Results:
    model = models.GPT2CausalLM.from_preset("hf://distilbert/distilgpt2")
    model.compile(sampler="greedy")
    return {"text": model.generate(TEXTS, max_length=32)}


def distilbert(models: Any) -> Results:
    preset = "hf://distilbert/distilbert-base-uncased"
    prepare = models.DistilBertTextClassifierPreprocessor.from_preset(preset, sequence_length=32)
    return {"states": models.Backbone.from_preset(preset).predict_on_batch(prepare(TEXTS))}


def vit(models: Any) -> Results:
    model = models.ImageClassifier.from_preset(
        "hf://google/vit-base-patch16-224", preprocessor=None
    )
    images = np.random.default_rng(0).uniform(-1, 1, (2, 224, 224, 3)).astype("float32")
    return {"logits": model.predict_on_batch(images)}


def whisper_layers(model: Any) -> dict[str, Any]:
    """By their names in the checkpoint."""
    found = {
        "encoder.conv1": model.encoder_conv_layer_1,
        "encoder.conv2": model.encoder_conv_layer_2,
        "encoder.embed_positions": model.encoder_position_embedding,
        "encoder.layer_norm": model.encoder_layer_norm,
        "decoder.embed_tokens": model.token_embedding,
        "decoder.embed_positions": model.decoder_embeddings.position_embedding,
        "decoder.layer_norm": model.decoder_layer_norm,
    }
    for side in ("encoder", "decoder"):
        for index, block in enumerate(getattr(model, f"{side}_transformer_layers")):
            parts = {
                "fc1": block._feedforward_intermediate_dense,
                "fc2": block._feedforward_output_dense,
                "final_layer_norm": block._feedforward_layer_norm,
            }
            for name, kind in (("self_attn", "self"), ("encoder_attn", "cross")):
                if attention := getattr(block, f"_{kind}_attention_layer", None):
                    parts[f"{name}_layer_norm"] = getattr(block, f"_{kind}_attention_layer_norm")
                    for short, role in {"q": "query", "k": "key", "v": "value"}.items():
                        parts[f"{name}.{short}_proj"] = getattr(attention, f"{role}_dense")
                    parts[f"{name}.out_proj"] = attention.output_dense
            found |= {f"{side}.layers.{index}.{name}": part for name, part in parts.items()}
    return found


def whisper(models: Any) -> Results:
    """KerasHub has no converter for this checkpoint, so its weights are placed here."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    stored = load_file(hf_hub_download("openai/whisper-tiny", "model.safetensors"))
    model = models.WhisperBackbone(51865, 4, 6, 384, 1536)
    for name, layer in whisper_layers(model).items():
        for weight, suffix in zip(layer.weights, ("weight", "bias"), strict=False):
            value = stored.pop(f"model.{name}.{suffix}")
            weight.assign((value.T if weight.name == "kernel" else value).reshape(weight.shape))
    if stored:
        raise SystemExit(f"Nothing took the weight {min(stored)}.")
    tokens = np.array([[50258, 50259, 50359, 50363, 440, 1702]], "int32")
    features = np.random.default_rng(0).uniform(-1, 1, (1, 3000, 80)).astype("float32")
    inputs = {"decoder_token_ids": tokens, "decoder_padding_mask": np.ones_like(tokens)}
    return dict(model.predict_on_batch(inputs | {"encoder_features": features}))


CASES = {case.__name__: case for case in (distilgpt2, distilbert, vit, whisper)}


def record(name: str, path: str) -> None:
    """Runs on whichever backend the environment names."""
    from keras.src import backend
    from keras.src.backend.common import masking

    # Without these KerasHub does not import on JAX. plait supplies them itself.
    if backend.backend() == "jax":
        backend.get_keras_mask = masking.get_keras_mask
        backend.set_keras_mask = masking.set_keras_mask
    from keras_hub import models

    np.savez(path, **CASES[name](models))


def results_on(backend: str, name: str) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.npz")
        command = [sys.executable, __file__, "--record", name, str(path)]
        subprocess.run(command, env=os.environ | {"KERAS_BACKEND": backend}, check=True)
        return dict(np.load(path))


def difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The largest, or for texts how many differ."""
    return float(np.sum(ours != theirs) if ours.dtype.kind == "U" else np.abs(ours - theirs).max())


def main() -> None:
    if sys.argv[1:2] == ["--record"]:
        return record(*sys.argv[2:])
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"There is no case {min(unknown)}. These exist: {', '.join(CASES)}.")
    agree = True
    for name in sys.argv[1:] or CASES:
        ours, theirs = results_on("plait", name), results_on("jax", name)
        for key, expected in theirs.items():
            found = difference(ours[key], expected)
            print(f"{name:12}{key:26}{found:.1e}", flush=True)
            agree &= found <= TOLERANCE
    sys.exit(0 if agree else f"Some differ from JAX by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
