"""Measures the CPU time and peak memory of a default compile by triangle count. Linux only."""

import numpy as np
import trimesh

from bench.common import OUTPUT_DIRECTORY
from bench.compiled_directories import VACL_COMMAND, measure_cold_usage
from bench.markdown_tables import print_table

MESH_DIRECTORY = OUTPUT_DIRECTORY / "meshes"
# The major and minor section counts of a torus. It has two triangles for each pair of sections.
SECTION_COUNTS = ((10, 5), (25, 20), (100, 50), (250, 200), (1000, 500))
COLUMNS = {"Triangles": ",", "CPU seconds": ".0f", "Peak GB": ".2f"}


def build_deformed_torus(major_count, minor_count):
    """The deformation removes all symmetry, and all planar faces that decimation could reproduce exactly."""
    torus = trimesh.creation.torus(35, 14, major_count, minor_count)
    x, y, z = torus.vertices.T
    z_scales = 1 + 0.4 * np.sin(x / 17 + 1) + 0.2 * np.sin(y / 7)
    torus.vertices = np.column_stack([x + y * y / 150, 0.75 * y, z * z_scales + x * y / 120])
    return torus


def measure_mesh(mesh):
    path = MESH_DIRECTORY / f"ring_{len(mesh.faces)}.stl"
    mesh.export(path)
    usage = measure_cold_usage([*VACL_COMMAND, "compile", path, "-o", path.with_suffix("")])
    return [len(mesh.faces), usage.cpu_seconds, usage.peak_gigabytes]


def main():
    MESH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    print_table(COLUMNS, (measure_mesh(build_deformed_torus(*counts)) for counts in SECTION_COUNTS))
