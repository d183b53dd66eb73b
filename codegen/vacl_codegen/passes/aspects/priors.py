"""User-supplied prior probabilities of aspects, which replace the uniform distribution of views."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from vacl_codegen.config.scene import Scene
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import build_view_poses, generate_uniform_directions
from vacl_codegen.ir.aspect_map import AspectMap
from vacl_codegen.render.sampling import RandomStream
from vacl_codegen.render.views import Views

# Directions are sampled from this many, which lie under half a degree apart.
DIRECTIONS = 400_000


def apply_priors(aspects: AspectMap, priors: Mapping[str, float]) -> AspectMap:
    """Aspects with no prior divide the remainder by view fraction. If all have a prior, the priors are normalized."""
    if not priors:
        return aspects
    names = [aspect.name for aspect in aspects.aspects]
    for name in priors:
        if name not in names:
            raise InputError(f"--prior: unknown aspect '{name}'; known: {', '.join(names)}")
    fractions, has_prior = np.array([aspect.share for aspect in aspects.aspects]), np.isin(names, list(priors))
    if not has_prior.all():
        if (remainder := 1 - sum(priors.values())) <= 0:
            raise InputError("--prior: these add up to 1 or more, and leave nothing for the other aspects")
        fractions *= remainder / fractions[~has_prior].sum()
    fractions[has_prior] = [priors[name] for name in names if name in priors]
    weighted = (
        msgspec.structs.replace(aspect, share=fraction, has_prior=aspect.name in priors)
        for aspect, fraction in zip(aspects.aspects, (fractions / fractions.sum()).tolist(), strict=True)
    )
    return replace(aspects, aspects=tuple(weighted))


def resample_by_priors(
    views: Views, part: Part, scene: Scene, aspects: AspectMap, seed: int, random_stream: RandomStream
) -> Views:
    """`views` with new rotations, sampled by each aspect's probability. With no priors, `views` unchanged."""
    if not any(aspect.has_prior for aspect in aspects.aspects):
        return views
    rng, directions = np.random.default_rng([seed, random_stream, 1]), generate_uniform_directions(DIRECTIONS)
    directions = directions[directions @ scene.view_axis >= np.cos(np.radians(scene.view_angle_deg))]
    labels = aspects.find_aspects(directions)
    probabilities = np.array([aspect.share for aspect in aspects.aspects])[labels] / np.bincount(labels)[labels]
    centers, rolls = (
        views.poses.rotations @ part.center + views.poses.translations,
        rng.uniform(0, 2 * np.pi, len(views)),
    )
    sampled = rng.choice(directions, len(views), p=probabilities / probabilities.sum())
    return replace(views, poses=build_view_poses(part, sampled, centers, rolls))
