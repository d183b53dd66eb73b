import re
from pathlib import Path

import lxml.html
import pytest

import vacl
from programs import COMPILERS, WARNINGS, check_warnings, run
from shapes import read_directory, sample_held_out_views
from vacl_codegen.backend.artifact_writer import write_artifact
from vacl_codegen.config.identifiers import make_c_identifier
from vacl_codegen.ir.artifact import BUILD_FILES
from vacl_codegen.ir.decision_tree import Split
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY
from vacl_codegen.mesh.builtin import build_builtin_mesh


@pytest.fixture(scope="module")
def other_firmware(tmp_path_factory):
    """A second model, from a file whose name would break C, CMake or HTML."""
    directory = tmp_path_factory.mktemp("other")
    path = directory / '3 plané*\n#error <b>&"${x}) ??\\.stl'
    build_builtin_mesh("airplane").export(path)
    return vacl.compile(path, out=directory / "out", samples=3000, target="host")


@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_c_builds_without_warnings(house, other_firmware, compiler, tmp_path):
    for firmware in (house, other_firmware):
        for source in (firmware.directory / "src").glob("*.c"):
            check_warnings(compiler, source, cwd=tmp_path)
            assert (tmp_path / f"{source.stem}.o").exists()


@pytest.mark.parametrize("compiler", ["gcc", "arm-none-eabi-gcc"])
@pytest.mark.parametrize(
    ("stem", "entries"), [("house", ["classify"]), ("house_locate", ["locate", "next_view", "track"])]
)
def test_generated_c_needs_no_library_and_has_no_writable_data(house, compiler, stem, entries, tmp_path):
    run(*COMPILERS[compiler], "-O2", "-fno-stack-protector", "-c", house.directory / f"src/{stem}.c", cwd=tmp_path)
    symbols = [line.split()[-2:] for line in run(compiler.replace("gcc", "nm"), f"{stem}.o", cwd=tmp_path).splitlines()]
    assert [symbol for symbol in symbols if symbol[0] not in "tr"] == [["T", f"house_{entry}"] for entry in entries]


def test_classifying_uses_no_float_and_only_the_kernels_that_the_tree_tests(house):
    code = re.sub(r"/\*.*?\*/", "", (house.directory / "src/house.c").read_text(), flags=re.DOTALL)
    assert not re.search(r"\b(float|double)\b|\d\.\d", code)
    tested = {node.feature.split(".")[0] for node in house.program.tree.list_nodes() if isinstance(node, Split)}
    needed = tested.union(*(KERNEL_REGISTRY[name].requires for name in tested))
    assert set(re.findall(r"&work->(\w+)", code)) == needed < set(KERNEL_REGISTRY)
    unused = {kernel.implementation.function for kernel in KERNEL_REGISTRY.values()} - {
        KERNEL_REGISTRY[n].implementation.function for n in needed
    }
    assert not [function for function in unused if function in code]


def test_two_models_link_into_a_cpp_program_that_matches_python(house, other_firmware, tmp_path):
    frame = sample_held_out_views(house, 1).render()[0]
    (tmp_path / "main.cpp").write_text(f"""
        #include <cstdio>
        #include "house.h"
        #include "{other_firmware.name}.h"
        static const uint16_t frame[HOUSE_FRAME_WIDTH * HOUSE_FRAME_HEIGHT] = {{{",".join(map(str, frame.flat))}}};
        static_assert(sizeof(house_classify_workspace) == HOUSE_CLASSIFY_WORKSPACE_BYTES, "size");
        static_assert(sizeof(house_locate_workspace) == HOUSE_LOCATE_WORKSPACE_BYTES, "size");
        int main() {{
            house_classify_workspace one;
            {other_firmware.name}_classify_workspace two;
            vacl_view view;
            {other_firmware.name}_classify(frame, &two, &view);
            int status = house_classify(frame, &one, &view);
            house_locate_workspace three;
            vacl_pose pose;
            size_t found;
            house_locate(frame, &three, &pose, 1, &found);
            std::printf("%d %d %zu %s %.2f", status, (int)view.aspect, found, pose.name, pose.t[2]);
        }}""")
    directories = [firmware.directory / "src" for firmware in (house, other_firmware)]
    run("gcc", "-std=c99", "-c", *(path for directory in directories for path in directory.glob("*.c")), cwd=tmp_path)
    run("g++", *WARNINGS, *(f"-I{f}" for f in directories), "main.cpp", *tmp_path.glob("*.o"), cwd=tmp_path)
    assert (
        run(tmp_path / "a.out", cwd=tmp_path)
        == f"0 {house.classify(frame).aspect} 1 house {house.locate(frame)[0].t[2]:.2f}"
    )


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("y-rod holder", "y_rod_holder"),
        ("3d", "part_3d"),
        ("Gehäuse", "Gehause"),
        ("零件", "part"),
        ("stdint", "part_stdint"),
    ],
)
def test_names_become_identifiers(text, name):
    assert make_c_identifier(text) == name


def test_a_files_name_stays_text_in_html_and_out_of_the_build_files(other_firmware, tmp_path):
    page = lxml.html.fromstring((other_firmware.directory / "report.html").read_bytes())
    assert other_firmware.manifest.context.models[0].model in [cell.text for cell in page.iter("td")]
    assert not [path for path in BUILD_FILES if "${x}" in (other_firmware.directory / path).read_text()]
    run("cmake", "-Werror=dev", "-S", other_firmware.directory, "-B", ".", cwd=tmp_path)


def test_a_compile_replaces_only_what_a_compile_wrote(house_copy, other_firmware):
    (house_copy / "src/camera.c").write_text("mine")
    (house_copy / "src/house.h").write_text("edited")
    write_artifact(other_firmware.program, house_copy)
    assert read_directory(house_copy) == read_directory(other_firmware.directory) | {
        "src/camera.c": b"mine",
        "src/house.h": b"edited",
    }


def test_a_users_file_is_never_overwritten(house, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/house.c").write_text("mine")
    with pytest.raises(vacl.InputError, match=r"house\.c was not written by vacl"):
        write_artifact(house.program, tmp_path)
    assert read_directory(tmp_path) == {"src/house.c": b"mine"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
@pytest.mark.parametrize("renames", [0, 1, 6, 13])
def test_an_interrupted_compile_leaves_the_earlier_output_intact(
    house_copy, other_firmware, monkeypatch, failure, renames
):
    before, countdown, rename = read_directory(house_copy), iter(range(renames, -99, -1)), Path.replace

    def fail_or_rename(source, destination):
        if next(countdown) == 0:
            raise failure
        return rename(source, destination)

    monkeypatch.setattr(Path, "replace", fail_or_rename)
    with pytest.raises((KeyboardInterrupt, vacl.InputError)):
        write_artifact(other_firmware.program, house_copy)
    assert read_directory(house_copy) == before
