"""Runs every Python example in the README and the docs, and checks their links and option names."""

import re
import tarfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import typer.main
from scipy.spatial.transform import Rotation

import vacl
from shapes import sample_held_out_views
from solids import Solid, render_sensor_frame
from vacl.cli.app import app
from vacl_codegen.config.options import make_spec

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{index}")
    for page in PAGES
    for index, code in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8")))
]


def prepare_geon_example():
    with tarfile.open(ROOT / "tests/released/format_2_geons.tar.xz") as archive:
        archive.extractall("build/geons", filter="data")
    firmware = vacl.load("build/geons")
    frame, next_frame = (
        render_sensor_frame(
            firmware, [Solid("block", 110, 70, 85).apply_transform(rotation, (0, 0, 400))], np.random.default_rng(0)
        )[0]
        for rotation in Rotation.from_euler("zxz", [(42, 90, 0), (42, 55, 0)], degrees=True)
    )
    return {"firmware": firmware, "frame": frame, "next_frame": next_frame}


def prepare_part_example(house, monkeypatch):
    def link_house(model, out, **options):
        """Validates the options, but returns the compiled house instead of compiling `model`."""
        make_spec(model, options)
        Path(out).parent.mkdir(exist_ok=True)
        Path(out).symlink_to(house.directory)
        return house

    monkeypatch.setattr(vacl, "compile", link_house)
    monkeypatch.setattr(vacl.Firmware, "default_check_frames", 10)
    frame = sample_held_out_views(house, 1).render()[0]
    Path("frame.png").write_bytes(imagecodecs.png_encode(frame))
    return {"firmware": house, "frame": frame}


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, request, tmp_path, monkeypatch):
    house = None if ".find(" in code else request.getfixturevalue("house")
    monkeypatch.chdir(tmp_path)
    exec(code, {"vacl": vacl} | (prepare_part_example(house, monkeypatch) if house else prepare_geon_example()))


def read_prose(page):
    """The Markdown of `page` without its fenced code blocks."""
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def list_links(page):
    """The target path and the anchor of each relative link. The anchor is empty if the link has none."""
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", read_prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def list_anchors(page):
    """The anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_every_link_resolves(page):
    broken_links = [
        (path, anchor)
        for path, anchor in list_links(page)
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]
    assert broken_links == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert set(pages) - {path for path, _ in list_links(readme)} == set()


def test_every_command_line_option_is_documented():
    documented_options = {option for page in PAGES for option in re.findall(r"--?[a-z][a-z-]*", read_prose(page))}
    undocumented_options = [
        (name, parameter.opts)
        for name, command in typer.main.get_command(app).commands.items()
        for parameter in command.params
        if parameter.param_type_name == "option" and documented_options.isdisjoint(parameter.opts)
    ]
    assert undocumented_options == []
