"""Generates text from DistilGPT2 in int8. It downloads 350 MB the first time."""

import plait.keras  # isort: skip  (Keras picks its backend when it is imported.)

import keras_hub

import plait

model = keras_hub.models.CausalLM.from_preset("hf://distilbert/distilgpt2")
model.quantize("int8", verbose=False)
model.compile(sampler=keras_hub.samplers.TopKSampler(10, seed=0))

traces = plait.stats().traces
print(model.generate("The best way to learn is", max_length=24))
print(model.generate(["Once upon a time", "Good morning,"], max_length=16))
assert plait.stats().traces == traces + 1
