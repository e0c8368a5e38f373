"""`plait.tf` gives the values, dtypes, gradients and refusals that TensorFlow was seen to give."""

import collections
import json
import re
from pathlib import Path

import numpy as np
import pytest
from known_differences import KNOWN, NOT_RECORDED
from record import recording
from recorded_ops import EXPRESSIONS, OPERANDS, encode, evaluate, operands_of
from recorded_programs import PROGRAMS

import plait
import plait.tf as tf

TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-12}


def outcomes(expressions, traced):
    """The results and the gradients of each, from one call. Or the error that this raises."""
    answers = [recording()[expression] for expression in expressions]
    names = {name for expression in expressions for name in operands_of(expression)}

    def run(given):
        pairs = zip(expressions, answers, strict=True)
        return [evaluate(tf, x, given, type(answer) is list and answer[1]) for x, answer in pairs]

    # A tf.function would also turn the plain values among the results into tensors.
    is_plain = any(len(x) == 1 for answer in answers if type(answer) is list for x in answer[0])
    compiled = plait.function if is_plain else tf.function
    try:
        return (compiled(run) if traced else run)({x: tf.constant(OPERANDS[x]) for x in names})
    except Exception as error:
        return [error] * len(expressions)


def _is_close(found, wanted):
    if len(found) != len(wanted) or found[:2] != wanted[:2]:
        return False
    if len(wanted) == 1 or wanted[0] not in TOLERANCES:
        return found == wanted
    tolerance = TOLERANCES[wanted[0]]
    return np.allclose(found[2], wanted[2], tolerance, tolerance / 10, equal_nan=True)


def difference(expression, found):
    """How an outcome differs from TensorFlow's, or None."""
    answer = recording()[expression]
    if isinstance(answer, str):
        is_op_error = answer == "InvalidArgumentError"
        kinds = (
            tf.errors.InvalidArgumentError if is_op_error else (ValueError, TypeError, IndexError)
        )
        if isinstance(found, kinds):
            return None
        return f"raises {found!r}, not {answer}" if isinstance(found, Exception) else "is accepted"
    if isinstance(found, Exception):
        return f"raises {found!r}"
    for what, ours, theirs in zip(("gives", "has the gradient"), found, answer, strict=True):
        if len(ours) != len(theirs):
            return f"{what} {len(ours)} values, not {len(theirs)}"
        for value, wanted in zip(map(encode, ours), theirs, strict=True):
            if not _is_close(value, wanted):
                return f"{what} {value}, not {wanted}"
    return None


def _function_of(expression):
    return "".join(re.findall(r"^tf\.([\w.]+)", expression)) or "operators"


GROUPS = collections.defaultdict(list)
for _expression in EXPRESSIONS:
    GROUPS[_function_of(_expression)].append(_expression)


@pytest.mark.parametrize("function", GROUPS)
def test_a_function_does_what_tensorflows_does_eagerly_and_traced(function):
    alike = [x for x in GROUPS[function] if x not in KNOWN]
    accepted = [x for x in alike if type(recording()[x]) is list]
    calls = [accepted] * bool(accepted) + [[x] for x in alike if x not in accepted]
    found = [
        (expression, "traced" if traced else "eager", text)
        for traced in (False, True)
        for call in calls
        for expression, outcome in zip(call, outcomes(call, traced), strict=True)
        if (text := difference(expression, outcome))
    ]
    assert found == []


@pytest.mark.filterwarnings("error::plait.EagerWarning")
def test_each_known_difference_is_still_one():
    assert KNOWN.keys() <= set(EXPRESSIONS)
    differs = [
        any(difference(x, outcomes([x], traced)[0]) for traced in (False, True)) for x in KNOWN
    ]
    assert [x for x, does in zip(KNOWN, differs, strict=True) if not does] == []


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_does_what_it_does_on_tensorflow(name, tmp_path):
    assert json.loads(json.dumps(PROGRAMS[name](str(tmp_path)))) == recording()[name]


def _public(namespace):
    for name in namespace.__all__:
        value = getattr(namespace, name)
        if callable(value) and not (isinstance(value, type) and issubclass(value, Exception)):
            yield name, value


def test_every_function_has_a_case():
    """Keras's own functions, and the input namespaces, have tests of their own."""
    here = Path(__file__).parent
    recorded = "\n".join([*EXPRESSIONS, (here / "recorded_programs.py").read_text()])
    covered = set()
    for path in set(re.findall(r"\b(?:tf|backend)(?:\.\w+)+", recorded)):
        value = tf.keras if path.startswith("backend") else tf
        for name in path.removeprefix("tf.").split("."):
            value = getattr(value, name, None)
            covered.add(id(value))
    tests = "\n".join(
        path.read_text() for path in here.parent.glob("*/*.py") if path.stem != "known_differences"
    )
    namespaces = [tf, tf.math, tf.nn, tf.linalg, tf.random, tf.bitwise, tf.debugging, tf.dtypes]
    namespaces += [tf.nest, tf.saved_model, tf.distribute, tf.autograph, tf.keras.backend]
    missing = [
        f"{namespace.__name__}.{name}"
        for namespace in namespaces
        for name, value in _public(namespace)
        if id(value) not in covered
        and getattr(value, "__module__", "").partition(".")[0] != "keras"
        and not (name in NOT_RECORDED and re.search(rf"\.{name}\b", tests))
    ]
    assert not missing, missing
