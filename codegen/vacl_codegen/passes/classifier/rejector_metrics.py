"""How often a linked `classify` accepts what is not the part."""

import numpy as np

from vacl_codegen.evaluation.classifier_metrics import measure_accept_rate
from vacl_codegen.execution.part_builds import load_emulated_calls
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.classifier.linking import LinkedClassifier
from vacl_codegen.render.distractors import measure_extents, render_noise, sample_distractor, substitute_surface
from vacl_codegen.render.sampling import RandomStream

SHAPE_COUNT, VIEWS_PER_SHAPE, NOISE_VIEWS = 50, 4, 30


@cache_pass
def measure_accept_rates(analysis: PartAnalysis, classifier: LinkedClassifier) -> dict[str, float]:
    """By kind, on frames that the rejector was not trained on."""
    runner = load_emulated_calls(classifier.context, classifier.elf, classifier.workspace_bytes)
    part, extents = analysis.part, measure_extents(analysis.part)
    rng = np.random.default_rng([analysis.context.seed, RandomStream.REPORT])
    views = analysis.sample_views(SHAPE_COUNT * VIEWS_PER_SHAPE, RandomStream.REPORT)
    shapes = (
        substitute_surface(views[rows], part, sample_distractor(part, extents, rng), rng).render()
        for rows in np.array_split(np.arange(len(views)), SHAPE_COUNT)
    )
    noise = (frames for _, frames in render_noise(views[:NOISE_VIEWS], part, analysis.context.scene, rng))
    return {
        kind: round(measure_accept_rate(runner, (frame for frames in batches for frame in frames)), 5)
        for kind, batches in (("noise", noise), ("unrelated", shapes))
    }
