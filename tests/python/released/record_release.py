"""Writes the snapshots and files in this folder, and tests/released/api_test.cpp.

Run it only on a release, never to make a failing test pass: what it wrote is a promise to users.
These are from 0.1.0, commit 32783cb. A later release keeps these files, and adds its own.

    RELEASE/.venv/bin/python record_release.py RELEASE/include

It needs clang++ and clang-format.
"""

import importlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import types
from collections import defaultdict
from pathlib import Path

import numpy as np
import released_models as models
import released_surface as surface
from released_headers import default_arguments
from released_surface import HERE

import plait
import plait.tf as tf


def write_lines(file, lines):
    (HERE / file).write_text("".join(f"{line}\n" for line in lines))


# Python

PROTOCOL = re.compile(
    r"[a-z]\w*|[A-Z]\w*|__(init|call|enter|exit|iter|next|len|[gs]etitem|contains|bool|int|float"
    r"|index|array\w*|dlpack\w*|eq|ne|[lg][te]|neg|pos|abs|invert|round"
    r"|[ri]?(add|sub|mul|matmul|truediv|floordiv|mod|divmod|pow|and|x?or|[lr]shift))__"
)


def is_own(value):
    return (getattr(value, "__module__", None) or "").startswith(("plait", "keras_plait"))


def members_of(kind):
    names = {name for base in kind.__mro__ if is_own(base) for name in vars(base)}
    return sorted(filter(PROTOCOL.fullmatch, names))


def names_in(module):
    names = getattr(module, "__all__", None) or dir(module)
    if module.__name__.startswith("plait.tf.keras."):
        # The rest are Keras's to keep.
        names = [name for name in names if name in vars(module)]
    return sorted(name for name in names if name[0] != "_")


def describe(name, value, seen):
    if isinstance(value, types.ModuleType):
        if value.__name__ != name:
            yield f"{name} attribute"
            return
        yield f"{name} module"
        for member in names_in(value) if name != "plait.keras" else []:
            yield from describe(f"{name}.{member}", getattr(value, member), seen)
    elif isinstance(value, type) and is_own(value):
        if seen.setdefault(value, name) != name:
            yield f"{name} like {seen[value]}"
            return
        bases = [
            base.__name__
            for base in value.__mro__[1:-1]
            if base.__module__ == "builtins" or base is tf.keras.layers.Layer
        ]
        yield " ".join([name, "class", *bases[:1]])
        for member in members_of(value):
            yield from describe(f"{name}.{member}", getattr(value, member), seen)
    elif surface.is_literal(value):
        yield f"{name} = {value!r}"
    elif isinstance(value, property) and value.fset:
        yield f"{name} settable"
    elif callable(value) and (is_own(value) or hasattr(value, "__nb_signature__")):
        yield f"{name} {' or '.join(surface.signatures(value)) or 'attribute'}"
    else:
        yield f"{name} attribute"


def describe_example(name, example, seen):
    known = members_of(type(example)) if type(example) in seen else []
    members = {*members_of(type(example)), *getattr(example, "__dict__", ())} - {"__init__", *known}
    for member in sorted(filter(PROTOCOL.fullmatch, members)):
        value = getattr(example, member)
        is_method = isinstance(value, types.MethodType) and is_own(value)
        yield f"{name}.{member} {surface.python_signature(value) if is_method else 'attribute'}"


def record_python():
    seen, lines = {}, ["plait.__version__ attribute", "plait.tf.__version__ attribute"]
    for name in ("plait", *surface.KERAS_MODULES):
        lines += describe(name, importlib.import_module(name), seen)
    for name, example in surface.examples().items():
        lines += describe_example(name, example, seen)
    write_lines("python.txt", sorted(lines))
    commands = surface.command_line(surface.plait_parser())
    write_lines("command_line.txt", map(" ".join, commands.items()))


# Stored files


def record_exports(folder):
    layers = tf.keras.layers
    images = tf.keras.Input((6, 6, 2))
    x = layers.Conv2D(4, 3, padding="same", activation="relu")(images)
    x = layers.Reshape((4, 4))(layers.DepthwiseConv2D(3, strides=2)(x))
    x = x + layers.MultiHeadAttention(2, 2)(x, x, use_causal_mask=True)
    model = tf.keras.Model(images, layers.Dense(3)(layers.Flatten()(x)))
    model.compile(tf.keras.optimizers.SGD(0.1, momentum=0.9), "mse")
    model.train_on_batch(models.IMAGES, models.TARGETS)
    plait.export(model, folder / "prediction.plait")
    batch = (plait.TensorSpec((None, 6, 6, 2)), plait.TensorSpec((None, 3)))
    plait.export(model.train_step, folder / "training_step.plait", [batch])


def record_keras_model(folder):
    layers = tf.keras.layers
    inputs = {
        "word": tf.keras.Input((), dtype="string", name="word"),
        "x": tf.keras.Input((), name="x"),
    }
    x = layers.Dense(4, tf.nn.leaky_relu)(layers.DenseFeatures(models.feature_columns())(inputs))
    x = tf.concat([tf.tanh(x), tf.reduce_mean(x, axis=1, keepdims=True)], 1)
    model = tf.keras.Model(inputs, layers.Dense(3, "softmax")(x))
    model.compile(tf.keras.optimizers.Adagrad(0.1), "sparse_categorical_crossentropy")
    model.train_on_batch(*models.batch())
    model.save(folder / "columns.keras")


def record_files():
    folder = HERE / "files"
    folder.mkdir()
    tf.keras.utils.set_random_seed(0)
    record_exports(folder)
    record_keras_model(folder)
    models.classifier(folder / "model_dir").train(models.batch, steps=5)
    with tempfile.TemporaryDirectory() as temporary:
        copy = shutil.copytree(folder, Path(temporary, "files"))
        for name, use in models.USES.items():
            results = {key: np.asarray(value) for key, value in use(copy / name).items()}
            np.savez_compressed(folder / f"{name}.expected.npz", **results)


# C++

# Types that the headers declare and do not define, which no program can make.
OPAQUE = re.compile(r"detail::|stored::|\b(Reader|Stage|VariableState)\b")

PROLOGUE = """\
// Every public declaration of release 0.1.0, by type. If this does not compile, neither does some
// user's program: keep the old declaration, and add an overload or a last member beside it.
// Written by tests/python/released/record_release.py.
#include <gtest/gtest.h>

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <type_traits>

#include "plait/plait.h"

#pragma GCC diagnostic ignored "-Winvalid-offsetof"

// A struct's member keeps its type and its place, on which initialisation by position relies.
#define PLAIT_SAME_MEMBER(Struct, member) \\
static_assert(std::is_same_v<decltype(Struct::member), decltype(Members::member)> && \\
offsetof(Struct, member) == offsetof(Members, member))

// For calls that rely on default arguments, or whose result has a type that is not public.
#define PLAIT_COMPILES(...) static_assert(std::is_void_v<decltype(void(__VA_ARGS__))>)

namespace plait::released {

template <class T>
T a();

}  // namespace plait::released

namespace plait {
namespace {

using released::a;

// A call compiles only if each name has an overload of exactly this type.
template <class Signature>
constexpr bool functions(std::initializer_list<Signature*>) { return true; }

template <class Class, class Signature>
constexpr bool methods(std::initializer_list<Signature Class::*>) { return true; }

// Templates, and friends that only a call can find.
static_assert(dtype_of<bool>() == DType::Bool && dtype_of<uint16_t>() == DType::UInt16 &&
dtype_of<int64_t>() == DType::Int64 && dtype_of<float>() == DType::Float32);
static_assert(methods<Array, float*() const>({&Array::data_as<float>}));
static_assert(methods<Tensor, float() const>({&Tensor::item<float>}));
static_assert(methods<Tensor, std::vector<int>() const>({&Tensor::to_vector<int>}));
static_assert(functions<Tensor(std::span<const float>, const Ints&)>({Tensor::from<float>}));
static_assert(functions<Tensor(const std::vector<int>&, const Ints&)>({Tensor::from<int>}));
static_assert(std::is_convertible_v<bool, Tensor> && std::is_convertible_v<int, Tensor> &&
std::is_convertible_v<double, Tensor>);
static_assert(std::is_convertible_v<int, Dim> && std::is_convertible_v<size_t, Dim>);
static_assert(std::is_constructible_v<Ints, const int*, const int*>);
static_assert(std::is_same_v<decltype(a<Ints>() == a<Ints>()), bool>);

}  // namespace
}  // namespace plait
"""


def parse_headers(include):
    """The namespaces in clang's dump of the syntax tree, with a file in each location."""
    flags = ["-std=c++20", "-fsyntax-only", "-w", "-Xclang", "-ast-dump=json"]
    flags += ["-Xclang", "-ast-dump-filter=plait", f"-I{include}", "-xc++"]
    text = subprocess.check_output(["clang++", *flags, include / "plait/plait.h"], text=True)
    last = {}

    def locate(node):
        # Clang names a file only where it changes.
        if "offset" in node:
            node["file"] = last["file"] = node.get("file") or last["file"]
        return node

    return [json.loads(part, object_hook=locate) for part in re.findall(r"(?ms)^\{.*?^\}", text)]


def source_of(node):
    begin, end = (place.get("expansionLoc", place) for place in node["range"].values())
    text = Path(begin["file"]).read_bytes()[begin["offset"] : end["offset"] + end["tokLen"]]
    return " ".join(text.decode().split())


def children(node, kind):
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def type_of(node):
    return re.sub(r"\bplait::", "", node["type"]["qualType"])


def required_types(function):
    return tuple(type_of(p) for p in children(function, "ParmVarDecl") if "init" not in p)


def public_members(record):
    access = "private" if record.get("tagUsed") == "class" else "public"
    for node in record.get("inner", []):
        access = node["access"] if node["kind"] == "AccessSpecDecl" else access
        if access == "public" and not node.get("isImplicit") and not node.get("explicitlyDeleted"):
            yield node


def conditions_on_constructor(node, owner):
    every = tuple(map(type_of, children(node, "ParmVarDecl")))
    for given in dict.fromkeys([every, required_types(node)]):
        if len(given) == 1 and not source_of(node).startswith("explicit"):
            yield f"std::is_convertible_v<{given[0]}, {owner}>"
        else:
            yield f"std::is_constructible_v<{', '.join([owner, *given])}>"


def conditions_on(node, prefix):
    """For a declaration that is no function or class."""
    kind, name = node["kind"], prefix + node.get("name", "")
    if kind == "TypeAliasDecl":
        yield f"std::is_same_v<{name}, {type_of(node)}>"
    elif kind == "EnumDecl":
        values = enumerate(children(node, "EnumConstantDecl"))
        yield " && ".join(f"int({name}::{value['name']}) == {index}" for index, value in values)
    elif kind == "VarDecl":
        value = source_of(node).partition(" = ")[2]
        bound = {"kDTypeCount": ">= 14", "kMaxRank": f">= {value}"}.get(node["name"])
        yield f"std::is_same_v<decltype({name}), {type_of(node)}>"
        yield name if value == "true" else f"{name} {bound or f'== {value}'}"


def checks_of_scope(scope, prefix, initial_values):
    """The lines that hold a namespace or a class. `prefix` qualifies its members."""
    owner = prefix[:-2] if scope["kind"] == "CXXRecordDecl" else None
    lines, conditions, by_type, calls = [], [], defaultdict(list), []
    for node in public_members(scope):
        kind, name = node["kind"], node.get("name")
        if kind == "CXXRecordDecl" and node.get("completeDefinition"):
            lines += checks_of_class(node, prefix + name, initial_values)
        elif kind == "CXXConstructorDecl" and not OPAQUE.search(type_of(node)):
            conditions += conditions_on_constructor(node, owner)
        elif kind in ("FunctionDecl", "CXXMethodDecl", "CXXConversionDecl"):
            is_method = owner and node.get("storageClass") != "static"
            opaque, required = OPAQUE.search(type_of(node)), required_types(node)
            if not opaque:
                holder = f"methods<{owner}, " if is_method else "functions<"
                address = "&" * bool(is_method) + prefix + name
                # clang-format misreads an operator's name unless it is in parentheses.
                address = f"({address})" if name.startswith("operator") else address
                by_type[f"{holder}{type_of(node)}>"].append(address)
            if opaque or len(required) < len(children(node, "ParmVarDecl")):
                arguments = ", ".join(
                    f"a<{given.removeprefix('const ').rstrip(' &')}>()" for given in required
                )
                callee = f"a<{owner}>().{name}" if is_method else prefix + name
                calls.append(f"PLAIT_COMPILES({callee}({arguments}));")
        else:
            conditions += conditions_on(node, prefix)
    for holder, names in by_type.items():
        # clang-format would give each name of a longer list its own line.
        for start in range(0, len(names), 8):
            conditions.append(f"{holder}({{{', '.join(names[start : start + 8])}}})")
    return lines + [f"static_assert({condition});" for condition in conditions] + calls


def checks_of_class(record, name, initial_values):
    lines = checks_of_scope(record, f"{name}::", initial_values)
    if fields := [node for node in public_members(record) if node["kind"] == "FieldDecl"]:
        members = " ".join(f"{type_of(field)} {field['name']};" for field in fields)
        lines += [f"struct Members {{ {members} }};"]
        lines += [f"PLAIT_SAME_MEMBER({name}, {field['name']});" for field in fields]
    for field in fields:
        if value := source_of(field).partition(" = ")[2]:
            initial_values.append((name, field["name"], type_of(field), value))
    traits = [f"std::is_convertible_v<{name}*, {type_of(b)}*>" for b in record.get("bases", [])]
    if record["definitionData"].get("isAggregate"):
        traits.append(f"std::is_aggregate_v<{name}>")
    if children(record, "UsingDecl"):
        traits.append(f"std::is_constructible_v<{name}, std::string>")
    if not any(node.get("explicitlyDeleted") for node in record["inner"]):
        traits.append(f"std::copyable<{name}>")
    lines += [f"static_assert({' && '.join(traits)});"] if traits else []
    # Deriving from the class puts its nested types in scope.
    return [f"struct Released{record['name']} : {name} {{", *lines, "};"]


def expectation(name, member, kind, value):
    found = f"{name}().{member}"
    if kind == "Tensor":
        return f"EXPECT_EQ({found}.item<double>(), {value});"
    if kind == "bool":
        return f"EXPECT_{value.upper()}({found});"
    if enumerator := re.fullmatch(r"\w+::(\w+)", value):
        value = f"{kind}::{enumerator[1]}"
    return f"EXPECT_EQ({found}, {kind if value[0] == '{' else ''}{value});"


def record_cpp(include):
    names, scopes = defaultdict(dict), defaultdict(list)

    def collect(namespace, prefix):
        for node in namespace.get("inner", []):
            if node["kind"] == "NamespaceDecl":
                collect(node, f"{prefix}{node['name']}::")
            elif "name" in node and (node["kind"] != "CXXRecordDecl" or "definitionData" in node):
                header = Path(node["loc"]["file"]).relative_to(include).as_posix()
                names[header][prefix + node["name"] + "{}" * ("definitionData" in node)] = None
                scopes[prefix].append(node)

    for namespace in parse_headers(include):
        collect(namespace, "")
    lines = []
    for path in sorted(include.rglob("*.h")):
        header = path.relative_to(include).as_posix()
        listed = names.get(header) or re.findall(r'#include "(.+)"', path.read_text())
        lines.append(" ".join([header, *listed]))
    write_lines("headers.txt", lines)
    write_lines("default_arguments.txt", sorted(default_arguments(include)))

    lines, initial_values = [PROLOGUE], []
    for prefix, nodes in sorted(scopes.items()):
        namespace = f"plait::{prefix}".removesuffix("::")
        checks = checks_of_scope({"kind": "NamespaceDecl", "inner": nodes}, prefix, initial_values)
        lines += [f"namespace {namespace} {{", "namespace {", "", *checks, ""]
        lines += ["}  // namespace", f"}}  // namespace {namespace}", ""]
    lines += ["namespace plait {", "", "TEST(ReleasedApi, MembersKeepTheirInitialValues) {"]
    lines += [*(expectation(*entry) for entry in initial_values), "}", "", "}  // namespace plait"]
    path = HERE.parents[1] / "released" / "api_test.cpp"
    path.write_text("\n".join(lines) + "\n")
    subprocess.run(["clang-format", "-i", path], check=True)


if __name__ == "__main__":
    record_files()
    record_python()
    record_cpp(Path(sys.argv[1]).resolve())
