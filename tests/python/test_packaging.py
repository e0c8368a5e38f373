"""CMake finds or fetches each library, and says at once what it cannot do."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def cmake(*arguments):
    done = subprocess.run(["cmake", *map(str, arguments)], capture_output=True, text=True)
    return done.returncode, " ".join(done.stderr.split())


def test_one_message_names_every_missing_library(tmp_path):
    hidden = [
        f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PACKAGE")
    ]
    status, message = cmake(
        "-S",
        ROOT,
        "-B",
        tmp_path,
        "-DPLAIT_FETCH=OFF",
        f"-DCMAKE_FIND_ROOT_PATH={tmp_path}",
        *hidden,
    )
    assert status != 0 and message.count("CMake Error") == 1
    listed = re.search(r"BUILD_PACKAGES := (.*?[^\\])\n", (ROOT / "Makefile").read_text(), re.S)
    libraries = set(re.findall(r"\S*(?:lib|flatbuffers)\S*", listed[1]))
    assert set(re.search("apt-get install (.*?) Call Stack", message)[1].split()) == libraries


def test_another_system_is_refused_first(tmp_path):
    status, message = cmake("-S", ROOT, "-B", tmp_path, "-DCMAKE_SYSTEM_NAME=FreeBSD")
    assert status != 0 and "plait needs Linux, and this is FreeBSD" in message


@pytest.fixture
def project(tmp_path):
    """Writes a project that needs a library which only an archive has, and configures it."""
    release = tmp_path / "answer-1.0"
    release.mkdir()
    (release / "answer.h").write_text("int answer();")
    (release / "answer.cc").write_text('#include "answer.h"\nint answer() { return 42; }')
    archive = Path(shutil.make_archive(release, "gztar", tmp_path, release.name))
    (tmp_path / "main.cpp").write_text("#include <answer.h>\nint main() { return answer(); }")

    def configure(url=None, digest=None):
        (tmp_path / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.22)
            project(user CXX)
            include("{ROOT}/cmake/FindOrFetch.cmake")
            plait_declare(answer DEBIAN libanswer-dev HEADER answer.h LIBRARY answer
              URL {url or archive.as_uri()} RECIPE answer.cc answer.h
              SHA256 {digest or hashlib.sha256(archive.read_bytes()).hexdigest()})
            plait_provide_libraries()
            add_executable(main main.cpp)
            target_link_libraries(main plait_answer)""")
        return cmake("-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja")

    return configure


def test_a_missing_library_is_fetched_and_built_once(project, tmp_path):
    assert project() == (0, "")
    assert project(url="file:///gone") == (0, "")
    assert cmake("--build", tmp_path / "build")[0] == 0
    assert subprocess.run(tmp_path / "build" / "main").returncode == 42


def test_a_new_pin_replaces_the_fetched_release(project):
    assert project() == (0, "")
    assert "is not the pinned release" in project(digest="0" * 64)[1]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"digest": "0" * 64}, "is not the pinned release"), ({"url": "file:///gone"}, "failed")],
)
def test_a_release_that_cannot_be_had_is_not_built(project, tmp_path, fault, cause):
    status, message = project(**fault)
    assert status != 0 and cause in message and "apt-get install libanswer-dev" in message
    assert not (tmp_path / "build" / "fetched").exists()


def test_every_python_dependency_has_a_lower_bound():
    tomllib = pytest.importorskip("tomllib")
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lists = [settings["build-system"]["requires"], settings["project"]["dependencies"]]
    lists += settings["project"]["optional-dependencies"].values()
    # The form that `make test-lower-bounds` pins.
    assert [x for xs in lists for x in xs if not re.match(r"[\w-]+[>=]=|plait\[", x)] == []
