"""Runs Keras's own tests on plait, and compares the outcomes with `known_failures.txt`."""

import argparse
import collections
import fnmatch
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build" / "conformance"
# The last release whose source distribution holds the tests.
RELEASE = "3.15.1"
SUITE = BUILD / f"keras-{RELEASE}"
TESTS = SUITE / "keras" / "src"
FOLDERS = (
    *("activations", "backend", "callbacks", "initializers", "layers", "losses", "metrics"),
    *("models", "ops", "optimizers", "random", "saving", "trainers"),
)
OTHER_BACKENDS = ("backend/jax/", "backend/tensorflow/", "backend/torch/")
COLUMNS = ("passed", "failed", "skipped", "not run")


class Result(NamedTuple):
    outcome: str
    message: str


Results = dict[str, Result]


def fetch() -> None:
    if SUITE.exists():
        return
    BUILD.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
        subprocess.run([*pip, "--no-binary", "keras", f"keras=={RELEASE}"], check=True)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            for member in archive:
                path = (Path(folder) / member.name).resolve()
                is_test = path.name.endswith("_test.py") and path.is_relative_to(folder)
                if is_test and member.isfile() and (source := archive.extractfile(member)):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(source.read())
        (Path(folder) / SUITE.name / "pytest.ini").write_text("[pytest]\n")
        (Path(folder) / SUITE.name).rename(SUITE)


def files_under(paths: Iterable[str]) -> list[str]:
    files: set[Path] = set()
    for path in paths:
        if not (TESTS / path).exists():
            sys.exit(f"The suite has no {path}. Name a folder or a file under {TESTS}.")
        files.update(
            (TESTS / path).rglob("*_test.py") if (TESTS / path).is_dir() else [TESTS / path]
        )
    names = (file.relative_to(TESTS).as_posix() for file in files)
    return sorted(name for name in names if not name.startswith(OTHER_BACKENDS))


def site_packages(python: str) -> str:
    ask = "import sysconfig; print(sysconfig.get_path('platlib'))"
    return subprocess.check_output([python, "-c", ask], text=True).strip()


def run_files(backend: str, files: list[str], only: list[str], args: argparse.Namespace) -> Results:
    """After a crash or a hang, another process goes on with the next case."""
    results: Results = {}
    with tempfile.TemporaryDirectory() as folder:
        job, log = Path(folder) / "job.json", Path(folder) / "log.jsonl"
        environment = os.environ | {
            "KERAS_BACKEND": backend,
            "KERAS_HOME": folder,
            "PLAIT_CONFORMANCE_JOB": str(job),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONPATH": str(HERE),
        }
        command = [sys.executable, "-m", "pytest", "-p", "conftest", "-p", "no:cacheprovider"]
        command += ["-c", str(SUITE / "pytest.ini"), "--import-mode=importlib", "--assert=plain"]
        command += ["--continue-on-collection-errors", "-q", "-W", "ignore", "-k", args.k]
        command += ["--tb=short" if args.verbose else "--tb=line"]
        command += [str(TESTS / file) for file in files]
        settings = {"log": str(log), "only": only, "every": args.every, "timeout": args.timeout}
        settings["borrowed"] = [site_packages(python) for python in args.borrow]
        # PyTorch from conda finds its libraries only through its own Python.
        libraries = [str(Path(python).absolute().parents[1] / "lib") for python in args.borrow]
        libraries.append(os.environ.get("LD_LIBRARY_PATH", ""))
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
        while True:
            log.write_text("")
            job.write_text(json.dumps(settings | {"done": list(results)}))
            ended = subprocess.run(
                command,
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            if args.verbose:
                print(ended.stdout)
            for line in log.read_text().splitlines():
                case, outcome, message = json.loads(line)
                if results.get(case, Result("", "")).outcome != "failed":
                    results[case] = Result(outcome, message)
            cut_short = [case for case, result in results.items() if result.outcome == "started"]
            for case in cut_short:
                ending = f"crashed or hung (status {ended.returncode})\n{ended.stdout[-3000:]}"
                results[case] = Result("failed", ending)
            if cut_short:
                continue
            if ended.returncode not in (0, 1, 5) or "Traceback" in ended.stdout[:9]:
                sys.exit(f"pytest ended with status {ended.returncode}:\n{ended.stdout[-3000:]}")
            return results


def run(backend: str, files: list[str], only: list[str], args: argparse.Namespace) -> Results:
    if only:
        files = sorted({case.partition("::")[0] for case in only})
    shares = [files[i :: args.jobs] for i in range(min(args.jobs, len(files)))]
    with ThreadPoolExecutor(args.jobs) as pool:
        parts = pool.map(lambda share: run_files(backend, share, only, args), shares)
        return {case: result for part in parts for case, result in part.items()}


def remembered(backend: str, fresh: Results) -> Results:
    """The latest outcome of each case that was ever run here."""
    path = BUILD / f"{backend}.json"
    earlier = json.loads(path.read_text()) if path.exists() else {}
    results = {case: Result(*result) for case, result in earlier.items()}
    # A file's own entry says that it could not be imported.
    for case in fresh:
        results.pop(case.partition("::")[0], None)
    results |= fresh
    path.write_text(json.dumps(results, indent=0))
    return results


def known_failures() -> list[str]:
    lines = (HERE / "known_failures.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def print_table(results: Results, on_jax: Results | None) -> None:
    rows: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for case, result in sorted(results.items()):
        is_missed = result.outcome != "passed" and on_jax is not None and case in on_jax
        for row in (rows[case.partition("/")[0]], rows["total"]):
            row[result.outcome] += 1
            row["JAX only"] += bool(is_missed and on_jax and on_jax[case].outcome == "passed")
    rows["total"] = rows.pop("total", collections.Counter())
    columns = COLUMNS if on_jax is None else (*COLUMNS, "JAX only")
    print(" " * 13 + "".join(f"{column:>10}" for column in columns))
    for name, row in rows.items():
        share = row["passed"] / max(row["passed"] + row["JAX only"], 1)
        counts = "".join(f"{row[column]:>10}" for column in columns)
        print(f"{name:13}{counts}" + ("" if on_jax is None else f"{share:>10.1%}"))


def surprises(results: Results) -> list[str]:
    patterns = known_failures()
    found = []
    for case, (outcome, message) in sorted(results.items()):
        is_known = any(fnmatch.fnmatchcase(case, pattern) for pattern in patterns)
        if outcome == "passed" and is_known:
            found.append(f"{case} passes. Take it out of known_failures.txt.")
        elif outcome == "failed" and (not is_known or message.startswith("crashed")):
            found.append(f"{case} fails: {' '.join(message.split())[:200]}")
    return found


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("paths", nargs="*", default=FOLDERS, help="folders and files, such as ops/core_test.py")
    add("-k", default="", metavar="EXPRESSION", help="pytest's filter on the names of cases")
    add("-v", "--verbose", action="store_true", help="print pytest's output, with tracebacks")
    add("--every", type=int, default=1, metavar="N", help="run a fixed sample of one case in N")
    add("--failed", action="store_true", help="run only the cases that failed when last run")
    add("--jax", action="store_true", help="ask JAX about each case that does not pass, once")
    add("--jobs", type=int, default=1, help="how many processes run at once")
    add("--timeout", type=int, default=300, help="the seconds after which a case has hung")
    add(
        "--borrow",
        action="append",
        default=[],
        metavar="PYTHON",
        help="an environment to import TensorFlow or PyTorch from, for the tests that need one",
    )
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    fetch()
    files = files_under(args.paths)

    def within_files(results: Results) -> Results:
        return {case: x for case, x in results.items() if case.partition("::")[0] in files}

    if args.failed:
        earlier = within_files(remembered("plait", {}))
        again = [case for case, result in earlier.items() if result.outcome == "failed"]
        results = within_files(remembered("plait", run("plait", [], again, args)))
    else:
        results = run("plait", files, [], args)
        remembered("plait", results)
    on_jax = None
    if args.jax:
        asked = remembered("jax", {})
        missed = [case for case, x in results.items() if x.outcome in ("failed", "skipped")]
        on_jax = remembered("jax", run("jax", [], [c for c in missed if c not in asked], args))
    found = surprises(results) if results else ["No case ran."]
    print(*found, sep="\n")
    print_table(results, on_jax)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
