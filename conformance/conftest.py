"""What Keras's tests expect around them, and the log that `run.py` reads.

Keras 3.16 ships no tests, so these are 3.15's. The names that 3.16 moved are put back for them.
"""

import faulthandler
import importlib
import json
import linecache
import os
import sys
import types
import zlib
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

JOB = json.loads(Path(os.environ["PLAIT_CONFORMANCE_JOB"]).read_text())
LOG = Path(JOB["log"]).open("a", buffering=1)  # noqa: SIM115
STDERR = os.dup(sys.stderr.fileno())
OPTIONAL = ("tensorflow", "torch", "grain", "PIL", "orbax-checkpoint")
sys.path += JOB["borrowed"]


def skip_if_backend(given: str, reason: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(os.environ["KERAS_BACKEND"] == given, reason=reason)


def _restore_moved_names() -> None:
    from keras.src import backend, ops, random
    from keras.src.backend import common, config
    from keras.src.backend.common import variables

    settings = "epsilon floatx image_data_format"
    for source, names in [
        (common, " ".join(name for name, x in vars(common).items() if callable(x))),
        (config, f"{settings} set_epsilon set_floatx set_image_data_format"),
        (backend.ops, "cast convert_to_numpy convert_to_tensor is_tensor shape"),
    ]:
        for name in names.split():
            vars(backend).setdefault(name, getattr(source, name))
    for name in ("core", "image", "linalg", "math", "nn", "numpy"):
        setattr(backend, name, getattr(backend.ops, name))
    backend.random_seed_dtype = backend.random.seed_dtype
    variables.AutocastScope = common.AutocastScope
    ops.random = random.random
    backend.SUPPORTS_SPARSE_TENSORS = False
    if backend.backend() == "jax":
        trainer: Any = importlib.import_module("keras.src.backend.jax.trainer")
        trainer.JAXTrainer = trainer.Trainer


def pytest_configure(config: pytest.Config) -> None:
    for marker in ("multi_device", "requires_trainable_backend"):
        config.addinivalue_line("markers", marker)
    # Importing this later would hide `backend.numpy` again.
    importlib.import_module("keras.src.backend.numpy")
    _restore_moved_names()
    # Some tests import helpers from others.
    for folder in {path.parent for path in config.rootpath.rglob("*_test.py")}:
        if package := sys.modules.get(".".join(folder.relative_to(config.rootpath).parts)):
            package.__path__.append(str(folder))


def _as_last_of_chain(name: Callable[[], str]) -> Callable[[], str]:
    """`trainer_test.py` picks a trainer from a chain of backends. Ours stands in for the last.

    It also looks up each backend's name for the CPU, and ours is JAX's.
    """
    from keras_plait.src.trainer import Trainer

    module: Any = types.ModuleType("keras.src.backend.openvino.trainer")
    module.OpenVINOTrainer = Trainer
    sys.modules[module.__name__] = module

    def answer() -> str:
        caller = sys._getframe(1)
        line = linecache.getline(caller.f_code.co_filename, caller.f_lineno)
        if "CPU_DEVICES[" in line:
            return "jax"
        return "openvino" if line.startswith('elif backend.backend() == "openvino"') else name()

    return answer


def _log(case: str, outcome: str, message: str = "") -> None:
    print(json.dumps([case.removeprefix("keras/src/"), outcome, message]), file=LOG)


def _log_failure(report: Any) -> None:
    crash = getattr(report.longrepr, "reprcrash", None)
    message = crash.message if crash else str(report.longrepr).strip().splitlines()[-1]
    absent = any(
        phrase.format(name) in message
        for name in OPTIONAL
        for phrase in ("No module named '{}'", "pip install {}")
    )
    _log(report.nodeid, "not run" if absent else "failed", message)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    from keras.src import backend

    with pytest.MonkeyPatch.context() as patch:
        if collector.name == "trainer_test.py" and backend.backend() == "plait":
            patch.setattr(backend, "backend", _as_last_of_chain(backend.backend))
        report = yield
    if report.failed:
        _log_failure(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, Any]:
    from keras.src import backend

    with pytest.MonkeyPatch.context() as patch:
        if "test_fit_with_data_adapter_py_dataset" in item.name and backend.backend() == "plait":
            patch.setattr(backend, "backend", _as_last_of_chain(backend.backend))
        return (yield)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    only, done = set(JOB["only"]), set(JOB["done"])

    def is_chosen(item: pytest.Item) -> bool:
        case = item.nodeid.removeprefix("keras/src/")
        is_sampled = zlib.crc32(case.encode()) % JOB["every"] == 0
        is_listed = not only or case in only or case.partition("::")[0] in only
        return is_sampled and is_listed and case not in done

    items[:] = filter(is_chosen, items)


def pytest_runtest_setup(item: pytest.Item) -> None:
    from keras.src.utils import set_random_seed

    if item.get_closest_marker("multi_device"):
        pytest.skip("needs several devices")
    set_random_seed(0)


def pytest_runtest_logstart(nodeid: str) -> None:
    _log(nodeid, "started")
    faulthandler.dump_traceback_later(JOB["timeout"], exit=True, file=STDERR)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.failed:
        _log_failure(report)
    elif report.skipped:
        _log(report.nodeid, "skipped", str(report.longrepr).splitlines()[-1])
    elif report.when == "call":
        _log(report.nodeid, "passed")


def pytest_runtest_logfinish() -> None:
    faulthandler.cancel_dump_traceback_later()
