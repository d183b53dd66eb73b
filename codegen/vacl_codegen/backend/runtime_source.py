"""The generated headers that specialize the runtime's kernels for one sensor, scene and part."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from vacl_codegen.backend.amalgamation import CONFIG_HEADER
from vacl_codegen.backend.templates import render_template
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.ir.kernels.decoding import COSINE_BITS, Decoding
from vacl_codegen.ir.manifest import CompileContext


def emit_decoder_header(sensor: Sensor, decoding: Decoding) -> dict[str, str]:
    """The sample decoder for `sensor`, with only the steps that it needs, by include path."""
    scale_fraction, scale_exponent = math.frexp(np.float32(decoding.float_scale))
    values = {
        "sensor": sensor,
        "decoding": decoding,
        "cosine_bits": COSINE_BITS,
        "scale_q32": int(scale_fraction * 2**32),
        "scale_exponent": scale_exponent,
    }
    return {"generated/vacl_samples.h": render_template("shared/samples.h.j2", values)}


def emit_kernel_headers(context: CompileContext, values: Mapping[str, Any]) -> dict[str, str]:
    """The headers that the kernels include, by include path. `values` is from collect_tree_values."""
    constants = context.constants
    headers = {CONFIG_HEADER: render_template("parts/config.h.j2", values)}
    if lens := constants.lens:
        tables = {"column_indices": lens.column_indices, "row_indices": lens.row_indices, "gains": lens.gains}
        tables["grid_pixels"] = constants.on_table.grid_pixels if constants.on_table else ()
        headers["generated/vacl_lens.h"] = render_template("parts/lens.h.j2", {"tables": tables})
    return headers | emit_decoder_header(context.sensor, constants.decoding)
