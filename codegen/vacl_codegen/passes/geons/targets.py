"""Resolves the options --objects and --find to search targets."""

from pathlib import Path

from vacl_codegen.config.options import Options
from vacl_codegen.ir.geons.attention import order_parts
from vacl_codegen.ir.geons.objects import DEFAULT_OBJECTS_PATH, SearchTarget, read_objects, select_targets


def resolve_targets(options: Options) -> list[SearchTarget]:
    """A value of --find is split at commas, unless it is an object's name."""
    objects = order_parts(read_objects(Path(options.objects) if options.objects else DEFAULT_OBJECTS_PATH))
    requested = [options.find] if isinstance(options.find, str) else options.find or []
    object_names = [target.name for target in objects]
    return select_targets(
        objects, [name for text in requested for name in ([text] if text in object_names else text.split(","))]
    )
