import numpy as np
import pytest

from vacl_codegen.ir.abi import PoseEstimate, PoseLayout
from vacl_codegen.ir.c_types import build_dtype, concatenate_includes

HEADER = """
#define ROWS 2 /* a comment; with { punctuation */
#define COLUMNS (ROWS + 1)
extern "C" {
enum { RED, GREEN, COLOR_COUNT };
typedef struct { not_declared field; } unrelated;
typedef uint64_t bit_set;
typedef struct {
    int8_t flags[COLOR_COUNT];
    bit_set members;
    union {
        float values[ROWS][COLUMNS];
        int16_t half;
    } data;
} item;
typedef struct {
    int32_t count;
    const uint8_t *first;
    size_t size;
} span;
typedef item alias;
}
"""


def test_layout_follows_macros_enumerators_unions_and_alignment():
    dtype = build_dtype(HEADER, "alias")
    assert [(name, dtype.fields[name][1]) for name in dtype.names] == [("flags", 0), ("members", 8), ("data", 16)]
    assert (dtype["flags"], dtype["members"], dtype.itemsize) == (np.dtype(("i1", 2)), np.dtype("u8"), 40)
    assert dtype["data"].fields == {"values": (np.dtype(("f4", (2, 3))), 0), "half": (np.dtype("i2"), 0)}


@pytest.mark.parametrize(("pointer_bytes", "offsets", "size"), [(4, [0, 4, 8], 12), (8, [0, 8, 16], 24)])
def test_pointers_have_the_size_of_the_target(pointer_bytes, offsets, size):
    dtype = build_dtype(HEADER, "span", pointer_bytes)
    assert ([dtype.fields[name][1] for name in dtype.names], dtype.itemsize) == (offsets, size)


def test_only_included_headers_are_concatenated_and_each_once():
    files = {"src/a.h": '#include "b.h"\n#include "absent.h"', "src/b.h": '#include "a.h"', "src/c.h": "unused"}
    assert concatenate_includes(files, "src/a.h") == f"{files['src/a.h']}\n{files['src/b.h']}"


def test_a_pose_is_converted_by_field_name_and_undeclared_fields_get_defaults():
    header = "typedef struct { int32_t part, resting, ambiguous, aspect; float score, t[3], R[9]; } vacl_pose;"
    layout = PoseLayout(build_dtype(header, "vacl_pose"))
    pose = PoseEstimate(None, np.arange(9.0).reshape(3, 3), np.array([1.0, 2, 3]), 0.5, True, None, 7)
    records = layout.pack_pose(pose)
    assert np.frombuffer(records.tobytes(), np.int32)[:4].tolist() == [7, -1, 1, -1]
    np.testing.assert_equal(layout.unpack_poses(records), [pose])
