import re
from dataclasses import replace

import numpy as np
import pytest

import vacl
from vacl_codegen.execution.elf_image import ElfImage


def replace_text(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_unedited_directory_passes(house, command):
    status, out, _ = command("check", house.directory, "--frames", 30)
    assert status == 0
    assert "no difference" in out


@pytest.mark.parametrize(("test_index", "change"), [(0, 1), (77, -1), (-1, 1)])
def test_check_detects_a_threshold_that_is_off_by_one(house_copy, command, test_index, change):
    source = house_copy / "src/house.c"
    text = source.read_text()
    test = list(re.finditer(r"if \(work->(\S+) < (-?\d+)\)", text))[test_index]
    source.write_text(text[: test.start(2)] + str(int(test[2]) + change) + text[test.end(2) :])
    status, out, _ = command("check", house_copy, "--frames", 5)
    assert status == 1
    assert f"{test[1]} < {test[2]}" in out


@pytest.mark.parametrize(
    ("old", "new", "expected_text"),
    [
        ("sddd += dd * d;", "sddd += dd * d + d;", "hhh"),
        ("#define SUFFICIENT_HITS 6", "#define SUFFICIENT_HITS 12", "part."),
    ],
)
def test_check_detects_an_edited_kernel(house_copy, command, old, new, expected_text):
    replace_text(house_copy / "src/house.c", old, new)
    status, out, _ = command("check", house_copy, "--frames", 30)
    assert status == 1
    assert "host C" in out and expected_text in out
    assert "ELF" not in out


@pytest.mark.parametrize(
    ("old", "new", "expected_text"),
    [
        ("#define STAND_OFF 64", "#define STAND_OFF 80", "from the reference's"),
        ("CUBE_SIDE)] - 1;", "CUBE_SIDE)];", "aspect"),
        ("        evaluate_last_pose(context);", "        (void)evaluate_last_pose;", "track, frame"),
        (
            "compute_bin_direction(model, target - 1, view);",
            "compute_bin_direction(model, target % VIEW_CELLS, view);",
            "next view",
        ),
    ],
)
def test_check_detects_edited_pose_code(house_copy, old, new, expected_text):
    replace_text(house_copy / "src/house_locate.c", old, new)
    assert expected_text in vacl.load(house_copy).check(20).differences[0]


def test_check_detects_an_edited_elf(house):
    elf = house.program.elf
    image = ElfImage.read(elf)
    table = image.sections[0][image.addresses["candidates"] :][: image.sizes["candidates"]]
    files = {
        **house.program.files,
        "house.elf": elf.replace(table, np.roll(np.frombuffer(table, np.uint8), 1).tobytes()),
    }
    report = vacl.Firmware(replace(house.program, files=files), house.directory).check(20)
    assert report.differences
    assert all("cortex-m4 ELF" in difference for difference in report.differences)


def test_compile_writes_nothing_if_its_check_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("vacl.reference.moments.MIN_VARIANCE", 5000)
    with pytest.raises(vacl.CheckError, match="nothing was written"):
        vacl.compile("house", out=tmp_path / "out", samples=3000, locate=False)
    assert not (tmp_path / "out").exists()
