import gc
import pickle
import shutil
import sys
from pathlib import Path

import platformdirs
import pytest
from filelock import FileLock

import vacl
import vacl.cli
from shapes import convert_to_mesh, make_block, make_pocketed_block
from vacl.api import create_firmware
from vacl_codegen.execution import toolchain
from vacl_codegen.passes.derive_context import GENERIC_NAME

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# Each full collection traverses the millions of objects of numba, SciPy and scikit-learn.
gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the external test data is not next to this checkout")
    return SHARED_DATA


@pytest.fixture(scope="session")
def run_directory(tmp_path_factory, worker_id):
    """A temporary directory that all workers of a run share."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session", autouse=True)
def reduced_sample_sizes(run_directory):
    """Fewer frames for a compile's metrics and its own check. The results must stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZIG_GLOBAL_CACHE_DIR", str(platformdirs.user_cache_path("zig")))
        patch.setenv("XDG_CACHE_HOME", str(run_directory / "cache"))
        patch.setattr("vacl_codegen.passes.classifier.build.REPORT_FRAMES", 1000)
        patch.setattr("vacl_codegen.passes.pose.measure_locator.REPORT_FRAMES", 200)
        patch.setattr("vacl_codegen.passes.pose.measure_locator.TRACKED_FRAMES", 40)
        patch.setattr("vacl.api.SHORT_CHECK_FRAMES", 30)
        patch.setattr("vacl.verification.evaluation.MAX_SAFETY_FRAMES", 100)
        patch.setattr("vacl_codegen.passes.classifier.rejector_metrics.SHAPE_COUNT", 10)
        yield


@pytest.fixture(scope="session", autouse=True)
def fast_host_builds():
    """Host libraries are optimized only for training, which runs many frames. ELFs keep the compiler's own flags."""
    run_compiler = toolchain._run

    def run_with_less_optimization(command, files, output):
        if "-shared" in command:
            is_training = not {f"{GENERIC_NAME}.h", "host.h"}.isdisjoint(files)
            command = [*command, *(["-fno-inline"] if is_training else ["-O0", "-fno-sanitize=all"])]
        return run_compiler(command, files, output)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(toolchain, "_run", run_with_less_optimization)
        yield


@pytest.fixture(scope="session")
def compiled_once(run_directory):
    """Compiles a model once for all the workers of a run."""

    def compile_model(label, model, **options):
        directory = run_directory / label
        pickle_path = directory.with_suffix(".pickle")
        with FileLock(directory.with_suffix(".lock")):
            if not pickle_path.exists():  # loading the directory would leave out board/ and the extra files
                pickle_path.write_bytes(pickle.dumps(vacl.compile(model, out=directory, **options).program))
        return create_firmware(pickle.loads(pickle_path.read_bytes()), directory)

    return compile_model


@pytest.fixture(scope="session")
def house(compiled_once):
    """Trained on 60,000 views. Tests that modify its directory use `house_copy`."""
    return compiled_once("house", "house", samples=60_000)


@pytest.fixture(scope="session")
def house_on_table(compiled_once):
    return compiled_once("table", "house", scene="table", distance="400:500", samples=30_000)


@pytest.fixture(scope="session")
def kit(compiled_once, tmp_path_factory):
    """Three parts on one table. The airplane has a distinctive shape, and the block does not."""
    convert_to_mesh(make_block(70, 45, 30)).export(plain := tmp_path_factory.mktemp("mesh") / "block.stl")
    options = {"name": "kit", "scene": "table", "distance": "400:500", "samples": 10_000}
    with pytest.MonkeyPatch.context() as patch:
        # The reference's clutter search takes seconds on each, and `house_on_table` is checked on them.
        patch.setattr("vacl.verification.part_check.generate_part_edge_cases", lambda *_: ())
        return vacl.load(compiled_once("kit", ["airplane", "house", plain], **options).directory)


@pytest.fixture(scope="session")
def risc_v(compiled_once):
    return compiled_once("risc_v", "house", target="rv32imc", samples=3000)


@pytest.fixture(scope="session")
def pocket(compiled_once, tmp_path_factory):
    """A block whose symmetry is broken by one small pocket."""
    make_pocketed_block().export(model := tmp_path_factory.mktemp("mesh") / "part.stl")
    return compiled_once("pocket", model, samples=20_000)


@pytest.fixture
def house_copy(house, tmp_path):
    return shutil.copytree(house.directory, tmp_path / "house")


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, and returns its exit status, stdout and stderr."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["vacl", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            vacl.cli.main()
        return exit_info.value.code, *capsys.readouterr()

    return run_command
