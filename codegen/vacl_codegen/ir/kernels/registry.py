"""Every kernel that the search may select. Adding one takes an entry here, its C file and its NumPy reference."""

from collections.abc import Iterable

import numpy as np

from vacl_codegen.arrays import Ints
from vacl_codegen.ir.kernels.entries import Kernel, KernelFunction, Output, declare_outputs
from vacl_codegen.ir.kernels.regions import REGION_KERNELS

PART = KernelFunction(
    "part",
    "find_part",
    (
        *declare_outputs(
            "carried",
            left="first column of the part's bounding box",
            right="its last column",
            top="its first row",
            bottom="its last row",
            min_depth="the minimum sample of the part",
            max_depth="its maximum sample",
            depth="the mean sample",
            pixels="the part's estimated pixel count",
        ),
        Output(
            "plane",
            "carried",
            "on a table: the plane's inverse depth at the first pixel, and its x and y gradients",
            3,
            "uint32",
        ),
        Output(
            "cells",
            "carried",
            "on a table: a bit for each cell, from the box's corner, that is the part's",
            32,
            "uint32",
        ),
    ),
    returns_status=True,
)

MOMENTS = KernelFunction(
    "moments",
    "measure_moments",
    declare_outputs("area", area="of the silhouette", slanted_area="the area on the fitted plane")
    + declare_outputs(
        "length",
        length="standard deviation along x, the silhouette's long axis",
        width="standard deviation along y, its short axis",
        depth_spread="standard deviation along z, the ray to the centroid",
        roughness="standard deviation of h, the height beyond the fitted plane",
        slanted_length="length, on the fitted plane",
        slanted_width="width, on the fitted plane",
        spread="distance from the centroid, root mean square",
    )
    + declare_outputs(
        "ratio",
        slope_x="of the fitted plane along x; x points to the farther end",
        slope_y="of the fitted plane along y",
        slant="secant of the fitted plane's tilt",
        roundness="width over length",
        fill="area over length times width",
        **{
            name: f"mean of {' * '.join(name)}, each in its standard deviations"
            for name in ("xxx", "xxy", "xxh", "xyy", "xyh", "xhh", "yyy", "yyh", "yhh", "hhh")
        },
        bulge="positive for a dome, negative for a bowl",
        skew_uphill="the silhouette's skewness, along the slope",
        skew_sideways="the silhouette's skewness, perpendicular to the slope",
        relief_uphill="the position of the greatest residuals from the plane, along the slope",
        relief_sideways="that position, perpendicular to the slope",
        skew_with_relief="the silhouette's skewness, toward the relief",
        skew_across_relief="the silhouette's skewness, perpendicular to the relief",
        bend_uphill="curvature along the slope, minus that perpendicular to it",
        bend_sideways="twist about the slope",
    )
    + declare_outputs(
        "carried",
        center_u="the centroid's column, Q8",
        center_v="its row",
        center_depth="its sample",
        **{
            f"{axis}_{name}": f"change of {quantity} over one standard deviation along {axis}"
            for axis in "xy"
            for name, quantity in (("u", "column"), ("v", "row"), ("depth", "the plane's sample"))
        },
    ),
    parameters=("point_count",),
)

PROBES = KernelFunction(
    "probes",
    "sample_depth_probes",
    (
        Output(
            "height",
            "height",
            "beyond the fitted plane at [7 * x + y], 0.55 standard deviations apart; very large off the part",
            49,
        ),
    ),
)

POINT_COUNTS = (64, 256, 1024)

KERNEL_REGISTRY = {
    kernel.name: kernel
    for kernel in (
        Kernel("part", PART),
        *(Kernel(f"moments_{count}", MOMENTS, ("part",), (count,)) for count in POINT_COUNTS),
        *(Kernel(f"probes_{count}", PROBES, ("part", f"moments_{count}")) for count in POINT_COUNTS),
        *REGION_KERNELS.values(),
    )
}

SPARSE_KERNELS = [name for name, kernel in KERNEL_REGISTRY.items() if kernel.implementation in (MOMENTS, PROBES)]
FINEST_KERNEL = f"probes_{POINT_COUNTS[-1]}"


def get_moments_kernel(sparse_kernel: str) -> str:
    """The moments kernel that it is, or that it builds on."""
    kernel = KERNEL_REGISTRY[sparse_kernel]
    return kernel.name if kernel.implementation is MOMENTS else kernel.requires[-1]


def resolve_prerequisites(names: Iterable[str]) -> list[Kernel]:
    """The named kernels and all that they need, in an order in which they can run."""
    needed = {needed for name in names for needed in (*KERNEL_REGISTRY[name].requires, name)}
    return [kernel for kernel in KERNEL_REGISTRY.values() if kernel.name in needed]


def list_workspace_items(kernels: Iterable[Kernel]) -> list[str]:
    """The name of each int32 in a workspace that holds these kernels' results."""
    return [f"{kernel.name}.{item}" for kernel in kernels for item in kernel.implementation.items]


def read_output(kernels: Iterable[str], works: Ints, kernel: str, name: str) -> Ints:
    """(..., size): one output's items in (..., words) workspaces that hold the results of `kernels`."""
    fields = [(owner, output) for owner in kernels for output in KERNEL_REGISTRY[owner].implementation.outputs]
    index = [(owner, output.name) for owner, output in fields].index((kernel, name))
    start, output = sum(earlier.words for _, earlier in fields[:index]), fields[index][1]
    return np.ascontiguousarray(works[..., start : start + output.words]).view(output.type)
