"""Each header of release 0.1.0 still declares its names. tests/released holds their types."""

import os
import shlex
import shutil
import subprocess

import pytest
from released_headers import INCLUDE, default_arguments
from released_surface import HERE, read_snapshot

COMPILER = shlex.split(os.environ.get("CXX") or "c++")
HEADERS = read_snapshot("headers.txt")
STANDARD = (
    "algorithm",
    "array",
    "functional",
    "memory",
    "optional",
    "span",
    "string",
    "variant",
    "vector",
)


@pytest.fixture(scope="module")
def errors_in(tmp_path_factory):
    """Compiles a source. The standard headers are precompiled, which saves most of the time."""
    if shutil.which(COMPILER[0]) is None:
        pytest.skip("needs a C++ compiler")
    prefix = tmp_path_factory.mktemp("headers") / "standard.h"
    prefix.write_text("".join(f"#include <{name}>\n" for name in STANDARD))
    command = [*COMPILER, "-std=c++20"]
    subprocess.run([*command, "-xc++-header", prefix, "-o", f"{prefix}.gch"], check=True)

    def run(source):
        flags = ["-fsyntax-only", "-w", f"-I{INCLUDE}", "-include", prefix, "-xc++", "-"]
        result = subprocess.run([*command, *flags], input=source, capture_output=True, text=True)
        return result.returncode and result.stderr

    yield run
    os.remove(f"{prefix}.gch")


def names_of(header):
    """A header that only gathers others, as plait.h does, lists those in place of names."""
    for name in HEADERS[header].split():
        yield from names_of(name) if name.endswith(".h") else [name]


def program(header, names):
    """A name that ends in {} is a type that must be complete."""
    lines = [f'#include "{header}"']
    for index, name in enumerate(names):
        if name.endswith("{}"):
            lines.append(f"static_assert(sizeof(plait::{name[:-2]}) > 0);")
        else:
            lines.append(f"namespace use_{index} {{ using plait::{name}; }}")
    return "\n".join(lines)


@pytest.mark.parametrize("header", HEADERS)
def test_a_header_alone_provides_its_names(header, errors_in):
    assert not errors_in(program(header, names_of(header)))


@pytest.mark.parametrize("name", ["Tensor{}", "sum"])
def test_a_name_that_a_header_lacks_is_noticed(name, errors_in):
    assert name.removesuffix("{}") in errors_in(program("plait/errors.h", [name]))


def test_default_arguments_keep_their_values():
    released = set((HERE / "default_arguments.txt").read_text().splitlines())
    assert released - default_arguments(INCLUDE) == set()
