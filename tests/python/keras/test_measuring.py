"""`plait.bench`, `plait.compare` and `plait.profile` on Keras models."""

import json
import re
import shutil
import subprocess
import time
from html.parser import HTMLParser
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from keras_support import floats, labels, mlp, output_of, run_python

import plait

EXAMPLES = Path(__file__).parents[3] / "examples"
QUICK = {"warmup": 1, "repeats": 6}
X, Y = floats(128, 2), floats(128, 2, seed=1)
HOSTILE = "<img src=x onerror=document.title='run'>\"&amp;<script>"


def compiled(optimizer="adam", **options):
    model = mlp(after_each=lambda: [layers.BatchNormalization(), layers.Dropout(0.5)])
    model.compile(optimizer, "mse", metrics=["mae"], **options)
    return model


@pytest.mark.parametrize("measure", [plait.bench, plait.compare])
@pytest.mark.parametrize("steps_before", [0, 1])
def test_measuring_leaves_training_as_it_would_have_been(measure, steps_before):
    def train(between):
        keras.utils.set_random_seed(0)
        model = compiled()
        for _ in range(steps_before):
            model.train_on_batch(X, Y)
        between(model)
        metrics = model.get_metrics_result() if steps_before else {}
        history = model.fit(X, Y, verbose=0).history
        return model.get_weights(), history, metrics, keras.random.normal((3,)).numpy()

    measured = train(lambda model: measure(model, X, Y, batch_size=32, **QUICK))
    np.testing.assert_equal(measured, train(lambda model: None))


def test_memory_tells_weights_from_optimizer_state():
    model = mlp(100, (200,), 2)
    model.compile("adam", "mse")
    memory = plait.bench(model, floats(64, 100), Y[:64], batch_size=16, **QUICK).memory
    weights = 4 * model.count_params()
    assert memory.weights == pytest.approx(weights, abs=64)
    assert memory.optimizer_state == pytest.approx(2 * weights, abs=64)
    assert memory.inputs == pytest.approx(16 * 102 * 4, abs=256)


def test_known_delays_show_up_in_the_right_parts():
    slept = {"input": 0, "callbacks": 0}

    def sleep(part, seconds):
        start = time.perf_counter()
        time.sleep(seconds)
        slept[part] += time.perf_counter() - start

    def batches():
        for _ in range(10):
            sleep("input", 0.06)
            yield X, Y

    slow = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: sleep("callbacks", 0.04)
    )
    result = plait.bench(compiled(), batches(), callbacks=[slow], shuffle=False, **QUICK)
    fit = result.fit
    assert fit.input_s == pytest.approx(slept["input"], rel=0.1)
    assert fit.callbacks_s == pytest.approx(slept["callbacks"], rel=0.1)
    assert fit.tracing_s >= result.compile_s > 0
    assert sum(fit.parts().values()) == pytest.approx(fit.wall_s)
    assert fit.steps == 10
    assert any("The largest other part is" in warning for warning in result.warnings)


def test_a_model_without_targets_is_measured_predicting():
    result = plait.bench(mlp(), X, batch_size=10, **QUICK)
    assert result.fit is None
    assert result.flops == 10 * (8 * (2 * 2 + 2) + 2 * (2 * 8 + 1))


@pytest.mark.parametrize(("optimizer", "is_dense"), [("adam", True), ("adagrad", False)])
def test_rewriting_a_whole_table_is_pointed_out(optimizer, is_dense):
    model = keras.Sequential(
        [keras.Input((), dtype="int32"), layers.Embedding(5000, 2, name="words")]
    )
    model.compile(optimizer, "mse")
    result = plait.bench(model, labels(5000, 128), Y, batch_size=32, **QUICK)
    found = [text for text in result.warnings if "whole embedding table in words" in text]
    assert ["5,000 rows, for 32 lookups" in text for text in found] == [True] * is_dense


def test_the_modes_of_a_model_agree():
    comparison = plait.compare(compiled(), X, Y, batch_size=64, **QUICK)
    assert list(comparison.results) == ["eager", "graph", "jit"]
    assert [text for text in comparison.warnings if "differ" in text] == []


def figures_of(text):
    return {
        name.strip(): float(n) for name, n in re.findall(r"^(.{16}) +([\d.]+) \w+$", text, re.M)
    }


@pytest.mark.parametrize("flags", [[], ["--no-jit"]])
def test_the_deep_example_counts_what_the_process_holds(flags):
    figures = figures_of(output_of(EXAMPLES / "deep_model.py", "--small", "--max-time=0.1", *flags))
    assert figures["predicted peak"] == pytest.approx(figures["counted peak"], rel=0.02)
    assert figures["counted peak"] == pytest.approx(figures["resident growth"], rel=0.1)


def test_the_rank_example_says_which_function_does_no_work_and_why():
    text = " ".join(output_of(EXAMPLES / "label_rank.py").split())
    assert "without_result does no work: it returns nothing" in text
    assert "with_result does no work" not in text


@pytest.fixture(scope="module")
def recorded():
    stack = [keras.Input((64,)), layers.Dense(512, name=HOSTILE), layers.Dense(2, name="head")]
    model = keras.Sequential(stack)
    model.compile("sgd", "mse")
    tagged = plait.function(lambda x, tag: x + 1)
    with plait.profile() as profile:
        model.fit(floats(4096, 64), floats(4096, 2), batch_size=512, verbose=0)
        tagged(X, "a"), tagged(X, HOSTILE)
    return profile


def test_a_profile_attributes_work_to_layers_and_lines(recorded):
    by_layer = {cost.name: cost.flops for cost in recorded.layers}
    # The first layer needs no gradient for its input.
    assert by_layer[HOSTILE] == pytest.approx(2 * 2 * 4096 * 64 * 512, rel=0.02)
    assert {"head", "loss", "optimizer"} <= set(by_layer)
    loop = max(recorded.loops, key=lambda cost: cost.flops)
    assert (loop.name, loop.function, loop.runs) == ("fused loop over batch", "train_step", 8)
    assert HOSTILE in loop.layers and loop.lines[0].startswith(__file__)
    assert loop.bytes >= 4096 * 64 * 4
    assert loop.share_of_peak == loop.flops / loop.seconds / recorded.peak_flops
    assert sum(cost.seconds for cost in recorded.loops) <= recorded.split.wall_s
    assert any("tag changed from 'a'" in finding for finding in recorded.findings)


def test_the_timeline_is_a_trace_whose_spans_nest(recorded, tmp_path):
    recorded.save(tmp_path / "x.json")
    events = json.loads((tmp_path / "x.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert sum(span["name"] == "train_step" for span in spans) == 8
    ends = []
    for span in spans:
        ends = [end for end in ends if end > span["ts"] + 0.002]
        assert all(span["ts"] + span["dur"] <= end + 0.002 for end in ends)
        ends.append(span["ts"] + span["dur"])
    with pytest.raises(ValueError, match=r"\.json or \.html"):
        recorded.save(tmp_path / "x.txt")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("in_browser", [False, True])
def test_the_page_is_whole_and_keeps_names_as_text(recorded, tmp_path, in_browser):
    path = tmp_path / "x.html"
    recorded.save(path)
    html = path.read_text()
    if in_browser:
        browser = shutil.which("chromium") or pytest.skip("needs Chromium")
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
        command = [browser, *flags, f"--user-data-dir={tmp_path}", path.as_uri()]
        html = subprocess.run(command, capture_output=True, text=True, timeout=100).stdout
    page = Page(html)
    assert HOSTILE in page.text and "<title>plait profile</title>" in html
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href", "onerror"}
    titles = ["Findings", "Time split", "Memory over the step", "Timeline", "Traces and retraces"]
    places = [page.text.index(title) for title in titles]
    assert places == sorted(places)


def command(*arguments):
    return run_python("-m", "plait", *arguments)


def test_the_command_profiles_an_unchanged_script(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import sys, keras, numpy\n"
        "print(__name__, sys.argv[1:])\n"
        "keras.Sequential([keras.layers.Dense(3, name='only')]).predict(numpy.ones((4, 2)))\n"
        "sys.exit(3)\n"
    )
    done = command("profile", "--json", "-o", tmp_path / "x.html", script, "--json", "b")
    assert done.returncode == 3
    assert "__main__ ['--json', 'b']" in done.stderr
    assert "only" in [layer["name"] for layer in json.loads(done.stdout)["layers"]]
    assert "Findings" in (tmp_path / "x.html").read_text()


def test_the_command_compares_a_saved_model(tmp_path):
    model = mlp(outputs=5)
    model.compile("adam", "sparse_categorical_crossentropy")
    model.save(tmp_path / "m.keras")
    done = command("bench", tmp_path / "m.keras", "--batch", 64, "--max-time", 1, "--json")
    results = json.loads(done.stdout)["results"]
    assert list(results) == ["eager", "graph", "jit"]
    assert results["jit"]["memory"]["optimizer_state"] > 0


def test_a_saved_model_runs_none_of_its_code(tmp_path):
    marker = str(tmp_path / "ran")
    code = layers.Lambda(lambda x, path=marker: open(path, "w").close() or x, output_shape=(2,))
    keras.Sequential([keras.Input((2,)), code]).save(tmp_path / "m.keras")
    done = command("bench", tmp_path / "m.keras")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert not Path(marker).exists()


@pytest.mark.parametrize("verb", ["profile", "bench"])
@pytest.mark.parametrize("content", [None, b"PK\x03\x04\x00\xff (", "folder"])
def test_a_bad_file_gets_one_line(tmp_path, verb, content):
    path = tmp_path / "bad.keras"
    if content == "folder":
        path.mkdir()
    elif content:
        path.write_bytes(content)
    done = command(verb, path)
    assert (done.returncode, done.stdout) == (2, "")
    assert [str(path) in line for line in done.stderr.splitlines()] == [True]
