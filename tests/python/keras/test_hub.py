"""KerasHub, unmodified and without TensorFlow."""

import importlib
import json
from pathlib import Path

import keras
import numpy as np
import pytest
from keras_hub import models, samplers
from keras_hub.src.models.depth_anything.interpolate import interpolate
from keras_support import floats, labels

import plait
from keras_plait.patches.applying import fired
from keras_plait.patches.table import HUB_PATCHES
from plait.data import Dataset

pytestmark = pytest.mark.cpu_only

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "café"]
SAMPLERS = {
    "greedy": samplers.GreedySampler,
    "random": lambda: samplers.RandomSampler(seed=1),
    "top_k": lambda: samplers.TopKSampler(3, seed=1),
    "top_p": lambda: samplers.TopPSampler(0.7, seed=1),
    "beam": lambda: samplers.BeamSampler(2),
    "contrastive": lambda: samplers.ContrastiveSampler(2),
}


@pytest.fixture
def conformance(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "conformance")
    import hub

    return hub


def llama(**options):
    return models.LlamaCausalLM(models.LlamaBackbone(40, 2, 4, 32, 48, 2, **options))


def prompt(batch, length, given):
    mask = np.arange(length) < given + np.arange(batch)[:, None] % 2
    return {"token_ids": (labels(39, batch, length) + 1) * mask, "padding_mask": mask}


def generated(model, *sizes, stop=None):
    return model.generate(prompt(*sizes), stop_token_ids=stop)["token_ids"].tolist()


def test_every_patch_fires():
    for patch in HUB_PATCHES:
        importlib.import_module(patch.module)
    assert set(HUB_PATCHES) <= fired


@pytest.mark.parametrize(
    "name",
    ["Bart", "DINOV2", "DepthAnything", "Gemma", "Mixtral", "ResNet", "RoformerV2", "Whisper"],
)
def test_a_backbone_conforms(conformance, name):
    conformance.check(f"{name}Backbone")


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_sampler_is_traced_once_for_every_batch_and_length(name):
    model, results = llama(), []
    for is_eager in (True, False):
        model.compile(sampler=SAMPLERS[name](), run_eagerly=is_eager)
        results.append(
            [generated(model, *sizes, stop=[7]) for sizes in ((1, 8, 3), (3, 11, 2), (2, 6, 4))]
        )
    assert results[0] == results[1]
    assert model.generate_function.trace_count == 1


def test_generation_follows_the_weights_and_the_sampler():
    model, other = llama(), llama()
    for each in (model, other):
        each.compile(sampler=samplers.TopKSampler(1))
    before = generated(model, 2, 9, 2)
    model.set_weights(other.get_weights())
    greedy = generated(model, 2, 9, 2)
    assert before != greedy == generated(other, 2, 9, 2)
    model.sampler.k = 30
    assert generated(model, 2, 9, 2) != greedy


@pytest.mark.filterwarnings("ignore:.*quantiz")
@pytest.mark.parametrize("mode", ["float32", "bfloat16", "int8", "int4"])
def test_the_decoding_loop_copies_no_cache_and_unpacks_no_weight(mode):
    model, results = llama(dtype=mode if "float" in mode else None, tie_word_embeddings=True), []
    if "int" in mode:
        model.quantize(mode)
    for is_eager in (True, False):
        model.compile(sampler="greedy", run_eagerly=is_eager)
        results.append(generated(model, 2, 9, 3))
    assert results[0] == results[1]
    outside, _, loop = model.generate_function._graph_text().partition("= While")
    cached = [line for line in loop.splitlines() if "arg0_dim1, 2, 8) = " in line]
    assert sum("Scatter" in line for line in cached) == 4
    assert not [
        line
        for line in cached
        if "Concatenate" in line or ("Convert" in line and mode != "bfloat16")
    ]
    assert "Pack" not in loop.replace("PackedMatmul", "")
    assert outside.count("Pack ") == 2 * 7 + 1


def test_an_image_generator_is_compiled(conformance):
    backbone = conformance.toy("StableDiffusion3Backbone")
    model = models.StableDiffusion3TextToImage(backbone=backbone, preprocessor=None)
    results = []
    for is_eager in (True, False):
        model.compile(run_eagerly=is_eager)
        for batch, steps in ((2, 2), (1, 3)):
            tokens = dict.fromkeys(("clip_l", "clip_g"), labels(40, batch, 5))
            inputs = {"prompts": tokens, "negative_prompts": tokens}
            results.append(model.generate(inputs, steps, guidance_scale=2.0, seed=1).astype(int))
    for eager, compiled in zip(results[:2], results[2:], strict=True):
        assert np.abs(compiled - eager).max() <= 1
    assert model.generate_function.trace_count == 1


def classifier():
    keras.utils.set_random_seed(2)
    tokenizer = models.BertTokenizer(vocabulary=WORDS)
    preprocessor = models.BertTextClassifierPreprocessor(tokenizer, sequence_length=6)
    backbone = models.BertBackbone(len(WORDS), 1, 2, 8, 16, dropout=0)
    return models.BertTextClassifier(backbone, 2, preprocessor, dropout=0)


def test_a_task_takes_a_dataset_of_text_as_it_takes_lists():
    texts, y = ["good film", "bad film", "café", "good good", "bad"], np.array([1, 0, 1, 1, 0])
    dataset = Dataset.from_tensor_slices((texts, y)).batch(2)
    options = {"epochs": 2, "verbose": 0, "class_weight": {0: 2.0}}
    ours, theirs = classifier(), classifier()
    actual = ours.fit(dataset, validation_data=dataset, **options).history
    expected = theirs.fit(texts, y, batch_size=2, validation_data=(texts, y), **options).history
    for key, values in expected.items():
        np.testing.assert_allclose(actual[key], values, rtol=1e-5)
    np.testing.assert_allclose(
        ours.predict(dataset, verbose=0), theirs.predict(texts, verbose=0), atol=1e-5
    )
    with pytest.raises(ValueError, match=r"Call dataset\.batch"):
        ours.fit(dataset.unbatch())
    with pytest.raises(ValueError, match="leave out y"):
        ours.fit(dataset, y)


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_a_batch_of_bare_texts_is_not_taken_for_inputs_and_labels(size):
    model, texts = classifier(), ["good film", "bad film", "café", "bad"]
    actual = model.predict(Dataset.from_tensor_slices(texts).batch(size), verbose=0)
    np.testing.assert_allclose(actual, model.predict(texts, verbose=0), atol=1e-5)


def test_a_dataset_that_can_be_read_once_loses_no_batch():
    batches = iter([np.array(["good", "bad"])] * 3)
    spec = plait.TensorSpec([None], "string")
    dataset = Dataset.from_generator(lambda: batches, output_signature=spec)
    assert len(classifier().predict(dataset, verbose=0)) == 6


def byte_pair_tokenizer(kind=models.GPT2Tokenizer, special=("<|endoftext|>",)):
    vocabulary = {word: i for i, word in enumerate([*special, "a", "b", "Ġ", "ab", "Ġab"])}
    return kind(vocabulary, ["a b", "Ġ ab"])


def test_a_sequence_to_sequence_model_generates_text():
    tokenizer = byte_pair_tokenizer(models.BartTokenizer, ["<s>", "<pad>", "</s>", "<mask>"])
    preprocessor = models.BartSeq2SeqLMPreprocessor(tokenizer, 6, 7)
    model = models.BartSeq2SeqLM(models.BartBackbone(9, 1, 2, 8, 16), preprocessor)
    texts = model.generate({"encoder_text": ["ab", "b a"], "decoder_text": ["b", "ab"]})
    assert [text[:1] for text in texts] == ["b", "a"]


@pytest.mark.parametrize("is_eager", [True, False])
def test_numpy_s_token_ids_come_back_as_int32(is_eager):
    model, inputs = llama(), prompt(2, 6, 2)
    model.compile(run_eagerly=is_eager)
    inputs["token_ids"] = inputs["token_ids"].astype("int64")
    assert model.generate(inputs, stop_token_ids=None)["token_ids"].dtype == "int32"


def test_a_byte_pair_tokenizer_runs_on_the_extra_s_packages():
    assert np.asarray(byte_pair_tokenizer()("ab aba")).tolist() == [4, 5, 1]


@pytest.mark.filterwarnings("ignore:.*quantiz")
def test_a_task_is_quantised_before_its_preprocessor_has_run():
    preprocessor = models.GPT2CausalLMPreprocessor(byte_pair_tokenizer(), sequence_length=6)
    model = models.GPT2CausalLM(models.GPT2Backbone(6, 1, 2, 8, 16), preprocessor)
    model.quantize("int8")
    assert model.backbone.token_embedding.quantization_mode == "int8"
    assert model.generate("ab a").startswith("ab a")


def test_generate_takes_a_dataset():
    model, inputs = llama(), prompt(5, 7, 2)
    model.compile(sampler="greedy")
    batched = model.generate(Dataset.from_tensor_slices(inputs).batch(2), stop_token_ids=None)
    assert batched["token_ids"].tolist() == generated(model, 5, 7, 2)


@pytest.mark.parametrize("size", [(5, 7), (1, 2), (3, 4)])
def test_a_resize_keeps_the_corners(size):
    x = floats(2, 3, 4, 2)
    expected = x
    for axis, length in enumerate(size, 1):
        old = np.arange(expected.shape[axis])
        new = np.linspace(0, old[-1], length)
        expected = np.apply_along_axis(lambda line: np.interp(new, old, line), axis, expected)  # noqa: B023
    np.testing.assert_allclose(interpolate(x, size, "channels_last"), expected, atol=1e-6)
    first = interpolate(np.moveaxis(x, -1, 1), size, "channels_first")
    np.testing.assert_allclose(np.moveaxis(first.numpy(), 1, -1), expected, atol=1e-6)


def test_a_preset_loads_as_it_was_saved_and_a_damaged_one_is_refused(tmp_path):
    model = classifier()
    model.save_to_preset(tmp_path)
    loaded = models.TextClassifier.from_preset(str(tmp_path))
    np.testing.assert_array_equal(*(m.predict(["good film"], verbose=0) for m in (model, loaded)))
    weights = tmp_path / "model.weights.h5"
    weights.write_bytes(weights.read_bytes()[:2000])
    with pytest.raises(OSError, match="truncated file"):
        models.Backbone.from_preset(str(tmp_path))
    with pytest.raises(ValueError, match="Unknown preset"):
        models.Backbone.from_preset(str(tmp_path / "absent"))


def test_a_backbone_exports_to_transformers(tmp_path):
    from safetensors.numpy import load_file

    backbone = models.GemmaBackbone(40, 1, 2, 1, 8, 16, 4)
    backbone.export_to_transformers(str(tmp_path))
    stored = load_file(tmp_path / "model.safetensors")["model.embed_tokens.weight"]
    np.testing.assert_array_equal(stored, backbone.token_embedding.embeddings)
    assert json.loads((tmp_path / "config.json").read_text())["hidden_size"] == 8


def test_a_masked_softmax_is_traced_once_for_a_batch_of_one_too():
    layer = keras.layers.Softmax()
    compiled = plait.function(lambda x: layer(x, mask=x[:, :1] > -1))
    for rows in (1, 3):
        x = floats(rows, 2, 4)
        np.testing.assert_allclose(compiled(x), layer(x, mask=x[:, :1] > -1), atol=1e-6)
    assert compiled.trace_count == 1
