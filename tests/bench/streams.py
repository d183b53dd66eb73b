"""Compares row streaming with the frame-buffer build, at 640 x 480."""

from bench.common import DATA_DIRECTORY, OUTPUT_DIRECTORY, compile_firmware, get_tless_path, require_compiler_and_data
from bench.markdown_tables import print_table

SENSOR = "width = 640\nheight = 480\nfx = 570.0\nfy = 570.0\ncx = 319.5\ncy = 239.5\n"
MODELS = {
    "house": "house",
    "T-LESS 18": get_tless_path(18),
    "plate_holes": DATA_DIRECTORY / "cad-parts/trimesh/plate_holes.STL",
    "y-motor-holder": DATA_DIRECTORY / "cad-parts/prusa-mk3/y-motor-holder.stl",
}
COLUMNS = {
    "Part": "",
    "Frame accuracy": ".1%",
    "Stream accuracy": ".1%",
    "Passes": ".2f",
    "Instructions": ",.0f",
    "Maximum for a row": ",.0f",
    "Flash": ",.0f",
    "RAM": ",.0f",
}


def main():
    require_compiler_and_data()
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    rows, sensor_path = [], OUTPUT_DIRECTORY / "vga.toml"
    sensor_path.write_text(SENSOR)
    for label, model in MODELS.items():
        frame_firmware, stream_firmware = (
            compile_firmware(f"{label}-{target}", model, sensor=sensor_path, target=target, locate=False)
            for target in ("cortex-m4", "datacube")
        )
        metrics = stream_firmware.manifest.metrics
        costs = metrics.instructions, metrics.stream.most_row_instructions, metrics.flash_bytes, metrics.ram_bytes
        rows.append([label, frame_firmware.manifest.metrics.accuracy, metrics.accuracy, metrics.stream.passes, *costs])
    print_table(COLUMNS, rows)
