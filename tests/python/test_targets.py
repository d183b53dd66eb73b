import json
import shutil
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

import vacl
from programs import STRICT, require_program, run
from shapes import sample_held_out_views
from vacl_codegen.backend.packaging import emit_board_files
from vacl_codegen.config.targets import TARGETS
from vacl_codegen.execution.linking import link_firmware
from vacl_codegen.execution.qemu import boot_under_qemu
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.entry_points import CLASSIFY, LOCATE
from vacl_codegen.ir.kernels.registry import SPARSE_KERNELS

BOARDS = {name: target.qemu_board for name, target in TARGETS.items() if target.boots and not target.streams}


def replace_target(firmware, target):
    context = structs.replace(firmware.manifest.context, target=target)
    return vacl.Firmware(
        replace(firmware.program, manifest=structs.replace(firmware.manifest, context=context)), firmware.directory
    )


def relink_firmware(firmware, target, cc=None):
    program, toolchain = replace_target(firmware, target).program, Toolchain.from_options(target, cc)
    files, context = program.sources | emit_board_files(toolchain.target), program.manifest.context
    elf_files = {
        entry.get_elf_path(context.name): link_firmware(context.name, files, toolchain, entry)
        for entry in (CLASSIFY, LOCATE)
    }
    return vacl.Firmware(replace(program, files={**program.files, **elf_files}), firmware.directory)


@pytest.mark.parametrize(
    ("target", "cc"),
    [("cortex-m0plus", None), ("cortex-m7", None), ("cortex-m33", None), ("cortex-m0plus", "arm-none-eabi-gcc")],
)
def test_every_core_matches_the_reference(risc_v, target, cc):
    if cc:
        require_program(cc)
    report = relink_firmware(risc_v, target, cc).check(10)
    assert report.differences == () and report.located > 6


def test_each_core_has_separate_kernel_costs(house, risc_v):
    assert risc_v.check(10).differences == ()
    for name in SPARSE_KERNELS:
        assert risc_v.manifest.costs.sum_costs([name]) != house.manifest.costs.sum_costs([name])
    soft_float, hard_float = (firmware.manifest.locate.models[0].metrics for firmware in (risc_v, house))
    assert soft_float.instructions > 5 * hard_float.instructions and soft_float.recall > 0.9


@pytest.mark.parametrize("target", BOARDS)
def test_firmware_boots_under_qemu_and_matches_the_host(risc_v, target):
    require_program(BOARDS[target].program)
    frames = [*sample_held_out_views(risc_v, 12).render(), np.zeros((128, 128), np.uint16)]
    booted = replace_target(risc_v, target).boot(frames)
    assert booted.self_test_passed and len(booted.frames) == len(frames)
    assert sum(bool(result.poses) for result in booted.frames) >= 10
    for frame, result in zip(frames, booted.frames, strict=True):
        status, poses = risc_v.locate_with_status(frame)
        assert (result.status, result.view) == (status, risc_v.classify(frame))
        np.testing.assert_equal(result.poses, poses)


def test_boot_and_run_print_the_same_json(risc_v, command, tmp_path):
    require_program(BOARDS["rv32imc"].program)
    for index, frame in enumerate(sample_held_out_views(risc_v, 2).render()):
        np.save(tmp_path / f"a, {index}.npy", frame)
    status, out, error = command("boot", risc_v.directory, tmp_path, "--json")
    assert (status, out) == command("run", risc_v.directory, tmp_path, "--json")[:2]
    assert "self-test passed" in error and json.loads(out.splitlines()[1])["parts"]


def test_boot_fails_if_the_self_test_fails(risc_v, command, tmp_path):
    require_program(BOARDS["rv32imc"].program)
    source = shutil.copytree(risc_v.directory, tmp_path / "copy") / "src/house.c"
    source.write_text(source.read_text().replace("guess = (guess + square / guess) >> 1;", "", 2))
    status, out, error = command("boot", tmp_path / "copy")
    assert (status, out) == (1, "") and "self-test failed" in error


@pytest.mark.parametrize("target", ["cortex-m4", "rv32imc"])
def test_crash_under_qemu_is_reported(target):
    require_program(BOARDS[target].program)
    main = '#include "semihosting.h"\nint main(void) { __builtin_trap(); }'
    with pytest.raises(vacl.CheckError, match="crashed"):
        boot_under_qemu(Toolchain.from_options(target, None), {"main.c": main}, [])


def test_host_has_no_board(risc_v):
    with pytest.raises(vacl.InputError, match="no board"):
        replace_target(risc_v, "host").boot([])


# With -icount shift=0, QEMU's minstret counts instructions exactly.
TIMING_MAIN = """
#include "house.h"
#include "semihosting.h"
void house_measure_costs(uint16_t *frame, uint32_t (*cycles)(void), void (*print)(const char *text));
static uint16_t frame[HOUSE_FRAME_WIDTH * HOUSE_FRAME_HEIGHT];
static uint32_t cycles(void) { register uint32_t a0 __asm__("a0"); __asm__ volatile(".word 0xB0202573" : "=r"(a0)); return a0; }
static void print(const char *text) { while (*text) host_write(text++, 1); }
int main(void) { house_measure_costs(frame, cycles, print); host_exit(); }
"""  # noqa: E501


def test_timing_program_prints_a_cost_file_that_agrees_with_the_emulator(risc_v, monkeypatch, tmp_path):
    board, sources = BOARDS["rv32imc"], risc_v.program.sources
    require_program(board.program)
    run("gcc", *STRICT, "-I", risc_v.directory / "src", "-c", risc_v.directory / "board/measure_costs.c", cwd=tmp_path)
    counting_board = replace(board, options=(*board.options, "-icount", "shift=0"))
    monkeypatch.setitem(TARGETS, "rv32imc", replace(TARGETS["rv32imc"], qemu_board=counting_board))
    files = {name: sources[f"src/{name}"] for name in ("vacl.h", "vacl_workspace.h", "house.h")}
    files |= {"timing.c": sources["board/measure_costs.c"], "main.c": TIMING_MAIN}
    cycles = tomllib.loads(boot_under_qemu(Toolchain.from_options("rv32imc", None), files, []).decode())["cycles"]
    expected = {name: risc_v.manifest.costs.sum_costs([name]) for name in ("part", *SPARSE_KERNELS)}
    assert cycles == pytest.approx(expected, rel=0.25)


def test_cost_file_changes_the_tree(risc_v, command, tmp_path):
    assert "moments_256" in risc_v.manifest.kernels
    cycles = {"part": 3000, "moments_64": 25_000, "moments_256": 9_000_000, "probes_64": 3000, "probes_256": 3000}
    (tmp_path / "board.toml").write_text(
        "[cycles]\n" + "".join(f"{name} = {count}\n" for name, count in cycles.items())
    )
    options = "--no-locate", "--samples=3000", "--costs", tmp_path / "board.toml"
    status, out, _ = command("compile", "house", "-o", tmp_path / "out", *options)
    assert status == 0 and "moments_64: 25,000 cycles" in out and "moments_256" not in out
    assert "+25,000 cycles" in (tmp_path / "out/src/house.c").read_text()
    assert 50_000 < vacl.load(tmp_path / "out").manifest.costs.sum_costs(["moments_1024"]) < 300_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[cycles]\nmoment_64 = 5", "did you mean 'moments_64'"),
        ("[cycles]\npart = 0", "cycle counter running"),
        ("[cycles]\npart = nan", "'part' must be a number"),
        ("[cycles]\npart = '12'", "'part' must be a number"),
        ("[cycles]", "'cycles'"),
        ("part = 12", "unknown key 'part'"),
    ],
)
def test_invalid_cost_file_is_rejected_with_its_cause(text, message, tmp_path):
    (tmp_path / "costs.toml").write_text(text)
    with pytest.raises(vacl.InputError, match=message):
        vacl.compile("house", out=tmp_path / "out", costs=tmp_path / "costs.toml")
