"""The host and the emulator must pass arguments alike."""

import numpy as np
import pytest

from vacl_codegen.config.frame_layout import FrameLayout
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.entry_points import CLASSIFY, Library
from vacl_runtime import read_runtime_file

SOURCE = """
#include <stdint.h>
int apply(const int32_t *in, int32_t *out, const int32_t *optional, int a, int b, uintptr_t *address)
{
    static const char text[] = "abc";
    *address = (uintptr_t)text;
    out[0] = in[0] + (optional ? *optional : 100);
    out[1] = in == out;
    return a - b;
}
"""


@pytest.fixture(scope="module", params=["native", "cortex-m4"])
def runner(request):
    if request.param == "native":
        return HostRunner(Library("f", CLASSIFY, {CLASSIFY.harness: SOURCE}, FrameLayout(1, 1, 1, "uint16")))
    toolchain = Toolchain.from_options(request.param, None)
    files = {"f.c": SOURCE, "link.ld": read_runtime_file(f"board/{toolchain.target.board_files}.ld")}
    return EmulatorRunner(toolchain.link_elf(files, "apply"), request.param)


def test_arrays_null_and_negative_integers_are_passed_and_returned(runner):
    constant, output, address = np.frombuffer(np.int32(5).tobytes(), np.int32), np.zeros(2, np.int32), np.zeros(1, "u8")
    assert runner.call_function("apply", constant, output, None, -2, 7, address).result == -9
    assert output.tolist() == [105, 0]
    assert runner.read_memory(address.item(), 3) == b"abc"


def test_an_array_that_is_passed_twice_has_one_address(runner):
    values = np.array([5, 0], np.int32)
    runner.call_function("apply", values, values, np.ones(1, np.int32), 0, 0, np.zeros(1, "u8"))
    assert values.tolist() == [6, 1]
