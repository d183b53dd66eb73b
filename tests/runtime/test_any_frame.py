"""No frame makes the C overflow, divide by zero, read out of bounds, or depend on its workspace's initial contents."""

from dataclasses import replace

import pytest

import vacl
from fuzz.builds import COMPILE_OPTIONS, ENTRIES, FINDER_LIMIT_BUILDS, LIMIT_BUILDS
from fuzz.findings import DIRECTORY
from fuzz.subject import Subject, retarget_firmware
from sanitizers import collect_sanitized_statuses

# Session fixtures that substitute for the fuzzer's compiles.
FIXTURES = {"free": "house", "table": "house_on_table"}
PIXEL_BUDGET = 1_000_000


@pytest.mark.parametrize(("build", "count", "expected"), [("free", 100, "01234"), ("table", 40, "01456")])
def test_the_house_is_defined_on_any_frame(request, tmp_path, build, count, expected):
    statuses = collect_sanitized_statuses(
        Subject.from_firmware(request.getfixturevalue(FIXTURES[build])), tmp_path, count, build
    )
    assert statuses.keys() >= {"classify", "locate", "track"}
    assert statuses["classify"] >= set(expected) - {"4"}
    assert statuses["locate"] & statuses["track"] >= set(expected)


@pytest.mark.parametrize("build", LIMIT_BUILDS)
def test_builds_at_the_size_and_distance_limits_are_defined_on_any_frame(request, tmp_path, build):
    limit_build = LIMIT_BUILDS[build]
    subject = retarget_firmware(
        request.getfixturevalue(FIXTURES[limit_build.compile]), limit_build.sensor, limit_build.distance
    )
    count = min(PIXEL_BUDGET // (limit_build.sensor.width * limit_build.sensor.height) + 1, 40)
    statuses = collect_sanitized_statuses(subject, tmp_path, count, build)
    assert "0" in statuses["classify"], "no frame reached the kernels"
    assert statuses["locate"] & {"0", "4"}, "no frame reached the pose search"


@pytest.mark.parametrize(
    ("defect", "report"),
    [
        ("view->leaf = frame[PIXELS];", "heap-buffer-overflow"),
        ("view->leaf = frame[0] * 65535;", "signed integer overflow"),
        ("view->leaf = 1.0f / frame[0] > 0;", "division by zero"),
        ("view->leaf = work->value;", "initial contents"),
    ],
)
def test_injected_defects_are_detected(house, tmp_path, defect, report):
    header = """
        #include "vacl.h"
        typedef struct { int value; } house_classify_workspace;
        vacl_status house_classify(const uint16_t *frame, house_classify_workspace *work, vacl_view *view)"""
    body = f"{{ view->aspect = -1, view->candidate_count = 0; {defect.replace('PIXELS', '128 * 128')} return 1; }}"
    valid_subject = Subject.from_firmware(house)
    files = {"src/vacl.h": valid_subject.files["src/vacl.h"], "src/house.h": header + ";", "src/house.c": header + body}
    with pytest.raises(AssertionError, match=report):
        collect_sanitized_statuses(replace(valid_subject, files=files), tmp_path, 1)


def test_findings_on_builds_without_a_fixture_are_replayed(tmp_path):
    finding_keys = {tuple(path.name.split(".")[:2]) for path in DIRECTORY.glob("*")}
    assert {entry for entry, _ in finding_keys} <= ENTRIES.keys()
    for build in sorted(
        {build for _, build in finding_keys} - {*FIXTURES, *LIMIT_BUILDS, *FINDER_LIMIT_BUILDS, "geons", "grey"}
    ):
        firmware = vacl.compile(out=tmp_path / build, **COMPILE_OPTIONS[build])
        collect_sanitized_statuses(Subject.from_firmware(firmware), tmp_path / f"{build}-programs", 1, build)
