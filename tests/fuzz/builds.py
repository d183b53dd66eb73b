"""What is fuzzed. A new entry point needs a row of ENTRIES and a file in entries/."""

from dataclasses import dataclass

from vacl_codegen.config.sensor import Sensor


@dataclass(frozen=True)
class EntryPoint:
    declaration: str  # a build has the entry point if its header holds this, after the model's name
    builds: tuple[str, ...] = ("free", "table")  # the default builds, which share its time budget


@dataclass(frozen=True)
class LimitBuild:
    """A compile's C, retargeted to another sensor and distance without a new search."""

    compile: str
    sensor: Sensor
    distance: tuple[float, float] | None = None


def make_square_sensor(side, focal, **options):
    return Sensor(side, side, focal, focal, (side - 1) / 2, (side - 1) / 2, **options)


ENTRIES = {
    "classify": EntryPoint("classify("),
    "locate": EntryPoint("locate("),
    "track": EntryPoint("track("),
    "next_view": EntryPoint("next_view("),
    "stream": EntryPoint("stream *", ("datacube",)),
    "find": EntryPoint("find(", ("geons", "grey")),
}

# Keywords of vacl.compile.
COMPILE_OPTIONS = {
    "free": {"model": "house", "samples": 60_000},
    "table": {"model": "house", "samples": 30_000, "scene": "table", "distance": "400:500"},
    "datacube": {"model": "house", "samples": 20_000, "target": "datacube"},
    "geons": {"model": "geons", "samples": 3500},
    "grey": {"model": "geons", "samples": 2500, "input": "grey"},
    "paper": {"model": "house", "samples": 5000, "method": "paper", "locate": False},
    "several": {"model": ["house", "polyhedron"], "samples": 10_000, "scene": "table"},
}

# Each is at or near a limit of what a compile accepts for the house.
LIMITS = {
    "smallest-nearest": (make_square_sensor(8, 4.0), (100, 159)),
    "smallest-farthest": (make_square_sensor(8, 1620.0, noise_mm=0.0), (64_000, 64_500)),
    "largest-nearest": (make_square_sensor(2048, 513.0, depth_unit_mm=0.012, noise_mm=0.0), (76, 600)),
    "largest-farthest": (make_square_sensor(2048, 20_000.0, noise_mm=10.0), (8100, 64_500)),
}
LIMIT_BUILDS = {
    **{f"{scene}-{name}": LimitBuild(scene, *limit) for scene in ("free", "table") for name, limit in LIMITS.items()},
    "free-finest-depth": LimitBuild(
        "free", make_square_sensor(256, 64.0, depth_unit_mm=0.005, noise_mm=0.0), (60, 215)
    ),
    "table-narrowest": LimitBuild(
        "table", Sensor(8, 2048, 2046.0, 1023.0, 1.0, 2046.0, transpose=True, radial=True), (36_000, 40_000)
    ),
}
FINDER_LIMITS = {
    "smallest": make_square_sensor(32, 8.0, depth_unit_mm=0.01, noise_mm=0.0),
    "finest": Sensor(255, 137, 20_000.0, 20_000.0, 1.0, 135.0, noise_mm=0.5),
    "largest": make_square_sensor(2048, 513.0, radial=True, transpose=True),
}
FINDER_LIMIT_BUILDS = {
    f"{build}-{name}": LimitBuild(build, sensor)
    for build in ("geons", "grey")
    for name, sensor in FINDER_LIMITS.items()
}
