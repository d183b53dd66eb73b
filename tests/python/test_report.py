import base64
import io
import os
import re
from collections import Counter

import lxml.html
import numpy as np
import pytest
from PIL import Image

from programs import run
from vacl_codegen.geometry.transforms import generate_uniform_directions
from vacl_codegen.passes.classifier.pareto_front import ParetoPoint
from vacl_codegen.report import view_sphere
from vacl_codegen.report.images import get_color
from vacl_codegen.report.pareto_chart import build_chart

SECTION_IDS = ["part", "aspects", "sphere", "tree", "instructions", "confusions", "trade-off", "memory"]
CHROMIUM_OPTIONS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
CHROMIUM_OPTIONS += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
RGB_PACKING_WEIGHTS = [65536, 256, 1]


def parse_report(firmware):
    return lxml.html.fromstring((firmware.directory / "report.html").read_bytes())


def decode_image(data_url):
    return np.array(Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2]))).convert("RGBA"))


def read_table_rows(page, section_id):
    """The cells of the first table after the heading `section_id`, without the header row, commas and % signs."""
    table = page.xpath(f"//h2[@id='{section_id}']/following::table[1]")[0]
    return [[re.sub("[,%]", "", cell.text_content()) for cell in row] for row in table.iter("tr")][1:]


def test_the_report_is_self_contained_and_has_every_section_and_metric(house):
    page, manifest = parse_report(house), house.manifest
    assert page.xpath("//h2/@id") == SECTION_IDS
    assert all(url.startswith("data:image/png") for url in page.xpath("//@src | //@href"))
    assert not page.xpath("//script | //link") and (house.directory / "report.html").stat().st_size < 300_000
    metrics, pose_metrics = manifest.metrics, manifest.locate.models[0].metrics
    counts = [metrics.flash_bytes, metrics.ram_bytes, metrics.most_instructions]
    counts += [pose_metrics.flash_bytes, pose_metrics.stack_bytes]
    for expected in (f"{metrics.accuracy:.1%}", *(f"{count:,}" for count in counts), manifest.confusions[0].cause):
        assert expected in page.text_content()


def test_each_aspect_has_a_distinct_image_and_its_fraction_of_views(house):
    metrics = parse_report(house).xpath("//figure")
    assert len({figure[0].get("src") for figure in metrics}) == len(house.aspects)
    for figure, aspect in zip(metrics, house.aspects, strict=True):
        assert f"{aspect.name}{aspect.share:.1%} of views" in figure.text_content()
        is_opaque = decode_image(figure[0].get("src"))[..., 3] > 0
        assert is_opaque.mean() > 0.15 and not (is_opaque[[0, -1]].any() or is_opaque[:, [0, -1]].any())


def test_the_view_sphere_colors_each_direction_by_aspect_with_equal_areas(house):
    image, directions = decode_image(parse_report(house).xpath("//image/@href")[0]), generate_uniform_directions(500)
    x, y = np.array(view_sphere.project_directions(directions)).astype(int).T
    expected = np.array(list(map(get_color, house.program.models[0].aspects.find_aspects(directions))))
    is_opaque = image[y, x, 3] > 0  # the boundaries between aspects are transparent
    assert is_opaque.mean() > 0.85 and (image[y, x, :3] == expected).all(axis=1)[is_opaque].mean() > 0.96
    areas = Counter(map(tuple, image[image[..., 3] > 0][:, :3].tolist()))
    fractions = [areas[get_color(index)] / areas.total() for index in range(len(house.aspects))]
    assert fractions == pytest.approx([aspect.share for aspect in house.aspects], abs=0.008)


def test_the_instruction_profile_sums_to_the_measured_mean(house):
    rows = read_table_rows(parse_report(house), "instructions")[: len(house.manifest.kernels) + 1]
    instruction_counts = [int(row[1]) for row in rows if row[1].isdigit()]
    assert sum(instruction_counts) == pytest.approx(house.manifest.metrics.instructions, rel=0.05)


def test_the_trade_off_table_increases_in_accuracy_and_cost(house):
    first_row, *_, last_row = read_table_rows(parse_report(house), "trade-off")
    assert float(first_row[0]) < float(last_row[0]) and int(first_row[1]) < int(last_row[1])


@pytest.mark.parametrize("accuracies", [[1.0], [0.0], [0.999, 0.9993], [0.31, 0.87]])
def test_the_chart_points_lie_within_the_axes(accuracies):
    chart = build_chart([ParetoPoint(accuracy, 700 + 1e5 * accuracy, 0, None) for accuracy in accuracies])
    assert all(0 <= x <= 1 and 0 <= y <= 1 for _, x, y in chart["points"])
    assert 3 <= len(chart["up"]) <= 7 and chart["up"][-1] == pytest.approx((100, 1))


def test_chromium_renders_every_aspect(house, tmp_path):
    root_options = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    options = f"--user-data-dir={tmp_path}", "--window-size=1100,2000", f"--screenshot={tmp_path / 'page.png'}"
    report_url = (house.directory / "report.html").as_uri()
    run("chromium", *CHROMIUM_OPTIONS, *root_options, *options, report_url, cwd=tmp_path)
    screenshot = np.array(Image.open(tmp_path / "page.png").convert("RGB")).astype(int) @ RGB_PACKING_WEIGHTS
    colors = np.array(list(map(get_color, range(len(house.aspects))))) @ RGB_PACKING_WEIGHTS
    assert all(np.count_nonzero(screenshot == color) > 500 for color in colors)
    assert len(np.unique(screenshot[:1000])) > 2000  # shading gives the part's images many colors
