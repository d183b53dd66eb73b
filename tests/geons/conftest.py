import pytest

from vacl_codegen.geometry.geon_names import MAX_FACES


def get_uniform_costs(*_):
    return dict.fromkeys(range(1, MAX_FACES + 1), 1.0)


@pytest.fixture(scope="session")
def compile_geons_once(compiled_once):
    """Like `compiled_once`, with few scenes for the compile's metrics and its own check.

    Unless `measures_costs` is set, every verification has the same cost, which saves linking the harness.
    """

    def compile_model(label, model="geons", measures_costs=False, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("vacl.api.SHORT_GEON_CHECK_FRAMES", 2)
            patch.setattr("vacl_codegen.passes.geons.build.MAX_REPORT_SCENES", 8)
            if not measures_costs:
                patch.setattr("vacl_codegen.passes.geons.build.measure_verification_costs", get_uniform_costs)
            return compiled_once(label, model, **options)

    return compile_model


@pytest.fixture(scope="session")
def geons(compile_geons_once):
    return compile_geons_once("geons", measures_costs=True, samples=2500)
