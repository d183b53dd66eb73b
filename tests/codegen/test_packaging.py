import json
import re
import shutil

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import vacl
from programs import COMPILERS, WARNINGS, check_warnings, run
from shapes import read_directory, sample_held_out_views
from vacl_codegen.backend.artifact_writer import write_artifact
from vacl_codegen.backend.packaging import emit_package_files
from vacl_codegen.backend.test_vectors import encode_test_vector

CAMERA = """
#include <stdio.h>
#include "house.h"
void camera_loop(void);
int camera_read(uint16_t *frame) { return (int)fread(frame, 2 * HOUSE_FRAME_WIDTH * HOUSE_FRAME_HEIGHT, 1, stdin); }
void on_pose(const vacl_pose *pose) { printf("%.0f\\n", pose->t[2]); }
void on_no_answer(vacl_status status) { printf("status %d\\n", status); }
int main(void) { camera_loop(); }
"""
SERIAL = """
#include <cstdio>
struct { void begin(long) {} void println(const char *text) { std::puts(text); } } Serial;
void delay(long) {}
#include "examples/SelfTest/SelfTest.ino"
int main() { setup(); loop(); }
"""


def write_files(directory, files):
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)


def test_cmake_builds_the_directory_and_its_self_test_passes(house, tmp_path):
    run("cmake", "-Werror=dev", "-S", house.directory, "-B", ".", cwd=tmp_path)
    run("cmake", "--build", ".", cwd=tmp_path)
    assert "100% tests passed" in run("ctest", "--no-tests=error", cwd=tmp_path)


def test_a_user_cmake_project_links_two_libraries_and_the_camera_loop(house, tmp_path):
    shutil.copytree(house.directory, tmp_path / "my parts/house")
    write_files(tmp_path / "test", emit_package_files("test", ["src/test.c"], "") | {"src/test.c": "int test_find;"})
    project = """
        cmake_minimum_required(VERSION 3.13)
        project(camera C)
        enable_testing()
        add_subdirectory("my parts/house")
        add_subdirectory(test)
        add_executable(camera main.c "my parts/house/examples/camera_loop.c")
        target_link_libraries(camera PRIVATE vacl::house vacl::test)"""
    write_files(tmp_path, {"CMakeLists.txt": project, "main.c": CAMERA})
    run("cmake", "-Werror=dev", "-B", "build", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    frames = [*sample_held_out_views(house, 2).render(), np.zeros((128, 128), np.uint16)]
    *depths, last = run(tmp_path / "build/camera", cwd=tmp_path, input_bytes=np.array(frames).tobytes()).splitlines()
    assert list(map(float, depths)) == pytest.approx([house.locate(frame)[0].t[2] for frame in frames[:2]], abs=2)
    assert last == "status 1" and not list(tmp_path.glob("build/**/house_selftest"))


# Stubs of the build systems' commands, which print the paths that they are given.
COMMAND_STUBS = {
    "CMakeLists.txt": """
        set(ESP_PLATFORM 1)
        macro(idf_component_register)
          cmake_parse_arguments(given "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
          message(STATUS "${given_SRCS};${given_INCLUDE_DIRS}")
        endmacro()
        function(target_compile_options)
        endfunction()""",
    "zephyr/CMakeLists.txt": """
        set(CONFIG_VACL_HOUSE y)
        set(ZEPHYR_CURRENT_MODULE_DIR .)
        foreach(name named cc_option)
          function(zephyr_library_${name} one)
          endfunction()
        endforeach()
        foreach(name library_sources include_directories)
          function(zephyr_${name} path)
            message(STATUS ${path})
          endfunction()
        endforeach()""",
}


@pytest.mark.parametrize("path", COMMAND_STUBS)
def test_esp_idf_and_zephyr_are_given_the_sources_and_the_headers(house, path, tmp_path):
    (tmp_path / "run.cmake").write_text(f'{COMMAND_STUBS[path]}\ninclude("{house.directory / path}")')
    paths = re.findall(r"src[\w/.]*", run("cmake", "-P", "run.cmake", cwd=tmp_path))
    assert sorted(paths) == ["src", "src/house.c", "src/house_locate.c"]


def test_the_manifests_have_the_fields_that_their_systems_require(house):
    build = yaml.safe_load((house.directory / "zephyr/module.yml").read_text())["build"]
    assert (house.directory / build["cmake"] / "CMakeLists.txt").is_file()
    assert "config VACL_HOUSE\n" in (house.directory / build["kconfig"]).read_text()
    arduino = dict(line.split("=", 1) for line in (house.directory / "library.properties").read_text().splitlines())
    assert {"name", "version", "author", "maintainer", "sentence", "paragraph", "url"} <= set(arduino)
    platformio = json.loads((house.directory / "library.json").read_text())
    assert arduino["includes"] == platformio["headers"] == "house.h"


@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_examples_build_without_warnings(house, compiler, tmp_path):
    (tmp_path / "unused.c").write_text('#include "house_selftest.h"\n')
    programs = [house.directory / "examples/selftest.c"] if compiler != "arm-none-eabi-gcc" else []
    for source in ("unused.c", house.directory / "examples/camera_loop.c", *programs):
        check_warnings(compiler, source, "-I", house.directory / "src", cwd=tmp_path)


@pytest.mark.parametrize(
    ("stem", "original", "replacement", "outcome"),
    [
        ("house", "", "", "passed"),
        ("house", "#define MIN_VARIANCE (ONE / 4096)", "#define MIN_VARIANCE (ONE / 4000)", "FAILED"),
        ("house_locate", "out, size_t capacity, size_t *found)\n{\n    return find_poses(frame", " + 2", "FAILED"),
    ],
)
def test_the_sketch_builds_as_cpp_and_detects_a_defect(house_copy, stem, original, replacement, outcome):
    source = house_copy / f"src/{stem}.c"
    assert original in source.read_text()
    source.write_text(
        source.read_text().replace(original, replacement if "define" in replacement else original + replacement)
    )
    (house_copy / "sketch.cpp").write_text(SERIAL)
    run("gcc", "-c", "src/house.c", "src/house_locate.c", cwd=house_copy)
    run("g++", *WARNINGS, "-Isrc", "sketch.cpp", "house.o", "house_locate.o", cwd=house_copy)
    assert run(house_copy / "a.out", cwd=house_copy) == f"house: self-test {outcome}\n"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=12)), st.integers(1, 50))
def test_a_test_vector_decodes_to_within_the_tolerance(frame, tolerance):
    test_vector, samples, start = encode_test_vector(frame, tolerance), [], 0
    for length, end in test_vector.segments.tolist():
        samples += [start + int((end - start) * step / length) for step in range(1, length + 1)]
        start = end if len(samples) % frame.shape[1] else 0
    assert samples == test_vector.frame.ravel().tolist()
    assert np.abs(test_vector.frame.astype(int) - frame).max() <= tolerance
    assert np.array_equal(test_vector.frame == 0, frame == 0)


def test_user_build_files_are_kept_and_generated_ones_may_be_deleted(house, tmp_path):
    user_files = {"CMakeLists.txt": "mine", "examples/camera_loop.c": "edited"}
    write_files(tmp_path, {"CMakeLists.txt": "mine"})
    assert write_artifact(house.program, tmp_path) == ["CMakeLists.txt"]
    write_files(tmp_path, user_files)
    assert sorted(write_artifact(house.program, tmp_path)) == list(user_files)
    assert read_directory(tmp_path) == read_directory(house.directory) | {
        path: text.encode() for path, text in user_files.items()
    }
    for directory in ("examples", "zephyr", "board"):
        shutil.rmtree(tmp_path / directory)
    assert vacl.load(tmp_path).locate(sample_held_out_views(house, 1).render()[0])


def test_the_header_defines_the_measured_metrics(house):
    macros = dict(re.findall(r"#define HOUSE_(\w+) (\d+)", (house.directory / "src/house.h").read_text()))
    for entry, metrics in (("CLASSIFY", house.manifest.metrics), ("LOCATE", house.manifest.locate.models[0].metrics)):
        for name in ("flash_bytes", "ram_bytes", "stack_bytes", "most_instructions"):
            assert int(macros[f"{entry}_{name.upper()}"]) == getattr(metrics, name)
