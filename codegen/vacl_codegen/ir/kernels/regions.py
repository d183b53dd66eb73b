"""The registry's entries for the needle map, the label map and the features F1-F14 of their regions."""

from collections.abc import Iterator

from vacl_codegen.ir.kernels.entries import Kernel, KernelFunction, Output, declare_outputs

MAX_NODES = 1600
MAX_REGIONS = 24
PATTERN_SIDE = 16
PROTOTYPE_COUNT = 8
ROLES = ("target", "brother")

NEEDLES = KernelFunction(
    "needles",
    "build_needle_map",
    (
        *declare_outputs(
            "carried",
            left="the first node's column in the frame; nodes are in row-major order, with an empty border",
            top="its row",
            columns="of nodes",
            rows="of nodes",
            step="pixels between nodes",
            max_depth_step="the maximum depth step between neighbors on one surface, in node units",
        ),
        Output("ray", "carried", "x / z and y / z through the grid's center, Q24", 2),
        Output("origin", "carried", "the point on that ray at the part's depth, in node units", 3),
        Output("pitch", "carried", "between columns and between rows at that depth, in Q4 node units", 2),
        Output("point", "carried", "x, y and z of each node, in node units from the origin", 3 * MAX_NODES, "int16"),
        Output("area_factor", "carried", "its area in Q8 square pitches; 0 with no normal", MAX_NODES, "uint16"),
        Output("normal", "carried", "x, y and z of its outward normal, of length 127", 3 * MAX_NODES, "int8"),
        Output("hits", "carried", "how many of its four pixels are the part's", MAX_NODES, "uint8"),
    ),
)

LABELS = KernelFunction(
    "labels",
    "build_label_map",
    (
        *declare_outputs(
            "carried", regions="labeled from 1", crowded="1 if there were too many, and small ones were dropped"
        ),
        Output("chosen", "carried", "the labels of the target and of its largest brother, or 0", len(ROLES)),
        Output("area", "carried", "by label, in Q6 square pitches", MAX_REGIONS + 1),
        Output("touches", "carried", "by label, a bit for each neighboring region", MAX_REGIONS + 1),
        Output("source", "carried", "for each node, the node whose normal represents it", MAX_NODES, "uint16"),
        Output("label", "carried", "of each node, or 0", MAX_NODES, "uint8"),
    ),
)

FACE = KernelFunction(
    "face",
    "measure_face",
    (
        *declare_outputs(
            "area", area="F1, F8", inertia="F2, F9: the greater eigenvalue of inertia, for each unit of area"
        ),
        *declare_outputs("ratio", inertia_ratio="F3, F10: the lesser eigenvalue over the greater"),
        *declare_outputs("carried", label="of the region, or 0", spread="the square root of `inertia`, in node units"),
        Output("centroid", "carried", "the centroid, in node units from the needle map's origin", 3),
        Output("normal", "carried", "the mean normal, of length 4096", 3),
        Output("axis", "carried", "the long axis, of length 4096", 3),
    ),
    parameters=("role",),
)

RELATION = KernelFunction(
    "relation",
    "measure_face_relation",
    (
        *declare_outputs("count", brothers="F4: regions that touch the target"),
        *declare_outputs("length", distance="F5: between the centroids of the target and its largest brother"),
        *declare_outputs(
            "angle", axis_angle="F6: between their long axes", normal_angle="F7: between their mean normals"
        ),
    ),
)

CURVATURE = KernelFunction(
    "curvature",
    "measure_curvature",
    (
        *declare_outputs("curvature", mean="F11, F12: mean curvature, positive where convex"),
        *declare_outputs("gaussian", gaussian="F11, F12: Gaussian curvature"),
    ),
    parameters=("role",),
)

PATTERN = KernelFunction(
    "pattern",
    "match_pattern",
    (
        Output("match", "ratio", "F13, F14: the fraction of surface types that match each prototype", PROTOTYPE_COUNT),
        Output("types", "carried", "none, planar, cylindrical, convex, concave, hyperbolic", PATTERN_SIDE**2, "uint8"),
    ),
)


def _list_kernels() -> Iterator[Kernel]:
    maps, mapped, faces = ("needles", "labels"), ("part", "needles", "labels"), [f"{role}_face" for role in ROLES]
    yield Kernel("needles", NEEDLES, ("part",))
    yield Kernel("labels", LABELS, ("part", "needles"), reads=("needles",))
    for index, (role, face) in enumerate(zip(ROLES, faces, strict=True)):
        yield Kernel(face, FACE, mapped, (index,), reads=maps)
        yield Kernel(f"{role}_curvature", CURVATURE, mapped, (index,), reads=maps)
        yield Kernel(f"{role}_pattern", PATTERN, (*mapped, face), reads=(*maps, face), table=f"{role}_prototypes")
    yield Kernel("relation", RELATION, (*mapped, *faces), reads=("labels", *faces))


REGION_KERNELS = {kernel.name: kernel for kernel in _list_kernels()}
