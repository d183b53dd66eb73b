"""The generated C passes a firmware review."""

import os
import re
from pathlib import Path

import cffi
import numpy as np
import pytest
from msgspec.structs import replace

from c_review import list_violations
from programs import STRICT, run
from runtime.configurations import (
    CONFIGURATIONS,
    PINHOLE,
    STABLE_POSES,
    TREE,
    build_context,
    get_configuration,
)
from vacl_codegen.backend.banner import SHARED_HEADERS, prepend_banners
from vacl_codegen.backend.c_source import emit_classifier_files
from vacl_codegen.backend.header_source import emit_header
from vacl_codegen.execution.toolchain import build_host_library
from vacl_codegen.ir.c_interface import CInterface, ExpectedMacro
from vacl_codegen.ir.decision_tree import Leaf, Split, Stage, Tree, find_leaf
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.registry import list_workspace_items, resolve_prerequisites
from vacl_codegen.ir.manifest import Provenance

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "golden"
PROVENANCE = Provenance("1.2.3", ("--distance 400:500", "--seed 7"), {"widget.stl": "0123abcd" * 8})
CONSTANTS = Constants(
    width=128,
    height=128,
    cx=16256,
    cy=16256,
    inverse_fx=1677722,
    inverse_fy=1677722,
    min_depth=343,
    max_depth=557,
    max_depth_extent=107,
    max_extent_times_depth=19700,
    depth_shift=0,
    coarsest_step=10,
    finest_step=8,
    length_scale=2560,
    area_scale=65536,
    node_pitch=433,
    max_node_depth_step=109,
    crease_threshold=4073,
    flat_radius=337,
)


@pytest.mark.parametrize("path", ["src/widget.c", "src/widget.h"])
def test_the_output_matches_the_golden_files(path):
    """Run with VACL_UPDATE_GOLDEN=1 to rewrite them, and review the difference."""
    context = replace(build_context(PINHOLE), constants=CONSTANTS)
    text = prepend_banners(emit_classifier_files(context, TREE, None), PROVENANCE)[path]
    golden_path = GOLDEN_DIRECTORY / f"{Path(path).name}.expected"
    if os.environ.get("VACL_UPDATE_GOLDEN"):
        golden_path.write_text(text)
    assert text == golden_path.read_text()


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("void f(int a, int b) { a = 1, b = 2; }", "comma operator"),
        ("void f(int a, int b) { for (; a; a--, b++) {} }", "comma operator"),
        ("void f(int a) { f((a, 1)); }", "comma operator"),
        ("void f(int a) { f(1 + (a = 2)); }", "assignment in an argument"),
        ("void f(int a) { f(a++); }", "assignment in an argument"),
        ("void f(int a) { while ((a -= 2) > 0) {} }", "assignment in a condition"),
        ("typedef struct { int a, b; } pair; pair pairs[] = {{.a = 1}, {1, 2}};", "positional struct initializer"),
        ("struct { struct { int a, b; } inner; } outer = {.inner = {1, 2}};", "positional struct initializer"),
        ("void f(int a) {" + "a++;\n" * 400 + "}", "function too long"),
    ],
    ids=range(9),
)
def test_the_review_finds_each_violation(code, rule, tmp_path):
    (violation,) = list_violations({"unit.c": code}, "unit.c", tmp_path)
    assert violation.endswith(rule)


def list_unused_macros(source):
    code = re.sub(r"(?s)/\*.*?\*/", "", source)
    return [name for name in re.findall(r"#define (\w+)", code) if not re.search(rf"(?<!#define )\b{name}\b", code)]


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_every_configuration_passes_the_review(name, tmp_path):
    files = get_configuration(name).files
    harness = "check/harness_locate.c" if "check/harness_locate.c" in files else "check/harness.c"
    assert list_violations(files, harness, tmp_path) == []  # it includes the source
    for path, source in files.items():
        if re.fullmatch(r"src/\w+\.c", path):
            assert list_unused_macros(source) == []
            assert not re.search(r'#(if|else).*VACL_|#include "\w+/|#pragma once', source)


def test_every_c_file_of_a_compile_passes_the_review(house, tmp_path):
    paths = [path for path in house.directory.rglob("*") if path.suffix in (".c", ".h")]
    files = {path.name: path.read_text() for path in paths}
    assert {"house_selftest.h", "measure_costs.c", "camera_loop.c", "main_locate.c"} < files.keys()
    for name in files.keys() - {"startup.c", "house.c", "house_locate.c"}:  # assembly, and what the harnesses include
        assert list_violations(files, name, tmp_path) == []


def build_random_tree(rng, features, split_count):
    if split_count == 0:
        return Leaf((int(rng.integers(3)),))
    lower_count = int(rng.integers(split_count))
    lower, upper = (build_random_tree(rng, features, count) for count in (lower_count, split_count - 1 - lower_count))
    return Split(str(rng.choice(features)), int(rng.integers(-20, 20)), lower, upper)


def test_a_large_tree_is_split_into_functions_that_give_the_same_leaves(tmp_path):
    rng, items = np.random.default_rng(0), list_workspace_items(resolve_prerequisites(["probes_64"]))
    root = build_random_tree(rng, [item for item in items if item.startswith("probes")], 1500)
    tree = Tree((Stage(("part", "moments_64", "probes_64"), root, 1.0),))
    files = emit_classifier_files(build_context(PINHOLE), tree, None)
    assert list_violations(files, "src/widget.c", tmp_path) == []
    assert len(re.findall(r"static int evaluate_stage_1_subtree_\d+\(", files["src/widget.c"])) > 15

    ffi = cffi.FFI()
    ffi.cdef("int harness_decide(void *work, int stage);")
    library = ffi.dlopen(str(build_host_library({Path(path).name: files[path] for path in files}, ["harness.c"])))
    leaves = tree.list_leaves()
    for work in rng.integers(-40, 40, (3000, len(items)), np.int32):
        expected = find_leaf(root, dict(zip(items, work.tolist(), strict=True)))
        assert leaves[library.harness_decide(ffi.from_buffer(work), 0)] == expected


@pytest.mark.parametrize(
    ("model_names", "expected"),
    [
        (["widget"], {"MINUS_Z_UP": "0", "1": "1"}),
        (["nut", "bolt"], {"NUT_MINUS_Z_UP": "0", "NUT_1": "1", "BOLT_MINUS_Z_UP": "0", "BOLT_1": "1"}),
    ],
)
def test_the_header_enumerates_the_stable_poses(model_names, expected):
    context = build_context(PINHOLE, has_table=True)
    models = tuple(replace(context.models[0], name=name, rests=STABLE_POSES) for name in model_names)
    header = emit_header(replace(context, models=models), TREE, None)
    assert dict(re.findall(r"WIDGET_STABLE_POSE_(\w+) = (\d+)", header)) == expected


@pytest.mark.parametrize("name", ["free", "geons_small"])
def test_banners_give_the_provenance_except_in_shared_headers(name):
    files = {**get_configuration(name).files, "CMakeLists.txt": "project()"}
    first, second = (prepend_banners(files, provenance) for provenance in (PROVENANCE, Provenance("9.0", (), {})))
    for path, text in files.items():
        assert first[path].endswith(text)
        banner = first[path].removesuffix(text)
        assert ("SPDX-License-Identifier: MIT" in banner) == (Path(path).suffix in (".c", ".h", ".ld"))
        if path in SHARED_HEADERS or not banner:
            assert first[path] == second[path]
        else:
            assert all(value in banner for value in ("vacl 1.2.3", *PROVENANCE.options, "widget.stl", "0123abcd" * 8))


def test_user_text_cannot_end_the_banner(tmp_path):
    text = '*/ #error /* "??/\n\\\né'
    source = prepend_banners({"unit.c": "int value;\n"}, Provenance("1.0", (f"--name {text}",), {text: "00"}))["unit.c"]
    (tmp_path / "unit.c").write_text(source, "ascii")
    assert run("gcc", *STRICT, "-E", "-P", "unit.c", cwd=tmp_path).strip() == "int value;"


def test_an_edited_macro_is_a_mismatch():
    macro = "VACL_MAX_DEPTH_EXTENT"
    interface = CInterface("widget", [ExpectedMacro(macro, 107, "constants")], [])
    assert not list(interface.list_mismatches({"widget.c": f"#define {macro} 107 /* samples */\n"}))
    (mismatch,) = interface.list_mismatches({"widget.c": f"#define {macro} (-3)\n"})
    assert f"defines {macro} as (-3)" in mismatch
