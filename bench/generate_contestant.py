"""Times one contestant of `generate.py` in this process, and prints its figures as one JSON line.

    generate_contestant.py plait|llama.cpp PRECISION FOLDER

The model has SmolLM2-135M's shape and random weights. llama.cpp's file is kept in FOLDER.
"""

import gc
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

WORDS, LAYERS, WIDTH, WIDE, HEADS, SHARED_HEADS = 49_152, 30, 576, 1536, 9, 3
PROMPT, NEW = 64, 32
THREADS = len(os.sched_getaffinity(0))
GGUF_TYPES = {"float32": "F32", "int8": "Q8_0", "int4": "Q4_0"}
REPEATS = 3

Figures = dict[str, float]


def peak_mib() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def restart_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def time_keras(precision: str, _folder: str) -> Figures:
    from keras_hub import models

    idle = peak_mib()
    backbone = models.LlamaBackbone(
        WORDS, LAYERS, HEADS, WIDTH, WIDE, SHARED_HEADS, tie_word_embeddings=True
    )
    model = models.LlamaCausalLM(backbone, preprocessor=None)
    if precision != "float32":
        # Keras collects all garbage after each layer that it quantises.
        gc.freeze()
        model.quantize(precision)
    model.compile(sampler="greedy")

    def seconds(given: int, length: int) -> float:
        places = np.arange(length, dtype="int32")[None]
        start = time.perf_counter()
        model.generate({"token_ids": places, "padding_mask": places < given}, stop_token_ids=None)
        return time.perf_counter() - start

    def best(given: int, length: int) -> float:
        return min(seconds(given, length) for _ in range(REPEATS))

    whole = PROMPT + NEW + 1
    first = seconds(whole - 1, whole)
    restart_peak()
    # Every call reads the whole padded prompt first, so the difference is the new tokens' time.
    rate = NEW / (best(PROMPT, whole) - best(whole - 1, whole))
    prompt = best(PROMPT, PROMPT + 1)
    return {
        "rate": rate,
        "prompt_s": prompt,
        "peak_mib": peak_mib(),
        "idle_mib": idle,
        "first_s": first,
    }


def write_gguf(path: Path, precision: str) -> None:
    import gguf

    kind = gguf.GGMLQuantizationType[GGUF_TYPES[precision]]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_vocab_size(WORDS)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDE)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(SHARED_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("none")
    narrow = WIDTH // HEADS * SHARED_HEADS
    block = {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,), "ffn_down": (WIDTH, WIDE)}
    rows = {"attn_q": WIDTH, "attn_k": narrow, "attn_v": narrow, "attn_output": WIDTH}
    block |= {name: (n, WIDTH) for name, n in (rows | {"ffn_gate": WIDE, "ffn_up": WIDE}).items()}
    shapes = {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in block.items()}
    rng = np.random.default_rng(0)
    for name, shape in (shapes | {"token_embd": (WORDS, WIDTH), "output_norm": (WIDTH,)}).items():
        if len(shape) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(shape, "float32"))
        else:
            values = 0.02 * rng.standard_normal(shape, dtype="float32")
            writer.add_tensor(f"{name}.weight", gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_llama(precision: str, folder: str) -> Figures:
    import llama_cpp as llama

    if not (path := Path(folder, f"{precision}.gguf")).exists():
        write_gguf(path.with_stem("partial"), precision)
        path.with_stem("partial").rename(path)
        os.execv(sys.executable, [sys.executable, *sys.argv])
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_threads = settings.n_threads_batch = THREADS

    def seconds() -> tuple[float, float]:
        context = llama.llama_init_from_model(model, settings)

        def read(*tokens: int) -> int:
            ids = (llama.llama_token * len(tokens))(*tokens)
            if llama.llama_decode(context, llama.llama_batch_get_one(ids, len(tokens))):
                raise SystemExit("llama_decode failed")
            return int(np.ctypeslib.as_array(llama.llama_get_logits(context), (WORDS,)).argmax())

        start = time.perf_counter()
        token = read(*range(PROMPT))
        middle = time.perf_counter()
        for _ in range(NEW):
            token = read(token)
        end = time.perf_counter()
        llama.llama_free(context)
        return middle - start, end - middle

    seconds()
    restart_peak()
    prompt, new = map(min, zip(*(seconds() for _ in range(REPEATS)), strict=True))
    return {"rate": NEW / new, "prompt_s": prompt, "peak_mib": peak_mib()}


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    print(json.dumps({"plait": time_keras, "llama.cpp": time_llama}[name](*arguments)))
