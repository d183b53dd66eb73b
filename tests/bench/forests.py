"""Trains scikit-learn trees and forests on vacl's features, exports them with emlearn and links them for the target."""

from pathlib import Path

import jinja2
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from vacl_codegen.backend.c_source import build_kernel_chain, emit_classifier_files
from vacl_codegen.execution.linking import link_firmware
from vacl_codegen.execution.part_builds import load_emulated_calls
from vacl_codegen.ir.entry_points import CLASSIFY
from vacl_codegen.ir.kernels.registry import list_workspace_items, resolve_prerequisites

with np.errstate():  # importing emlearn makes NumPy raise on every underflow
    import emlearn

# Flash per leaf of emlearn's inline C at -O2. It only sizes the model; the reported flash is the linked size.
BYTES_PER_LEAF = 15
FOREST_TREE_COUNT = 12


def create_tree(leaf_count):
    return DecisionTreeClassifier(max_leaf_nodes=leaf_count, random_state=0)


def create_forest(leaf_count):
    return RandomForestClassifier(FOREST_TREE_COUNT, max_leaf_nodes=leaf_count // FOREST_TREE_COUNT, random_state=0)


def list_features(kernel_names):
    return [feature for kernel in resolve_prerequisites(kernel_names) for feature in kernel.features]


def train_model(create_model, analysis, costs, kernel_names, flash_bytes):
    """Trains on the views of vacl's tree. `flash_bytes` is the budget for the model and the kernels together."""
    kernel_bytes = costs.count_flash_bytes([kernel.name for kernel in resolve_prerequisites(kernel_names)])
    values = np.column_stack(
        [analysis.features.get_column(feature).astype(np.float32) for feature in list_features(kernel_names)]
    )
    aspects = analysis.aspects.find_aspects(analysis.features.views.poses.compute_view_directions(analysis.part))
    leaf_count = max(int(flash_bytes - kernel_bytes) // BYTES_PER_LEAF, len(analysis.aspects.aspects))
    return create_model(leaf_count).fit(values, aspects)


def link_model(model, analysis, settings, kernel_names):
    """Returns a PartCalls whose `classify` runs the kernels and then `model`. Modifies `model` in place."""
    context, kernels = settings.specialize_context(analysis.context), resolve_prerequisites(kernel_names)
    # emlearn returns the index into model.classes_, not the class label.
    if model.classes_.tolist() != list(range(len(model.classes_))):
        raise SystemExit(f"Some aspect has no training view: the classes are {model.classes_.tolist()}")
    items, trees = list_workspace_items(kernels), getattr(model, "estimators_", [model])
    word_indices = np.array([items.index(feature) for feature in list_features(kernel_names)])
    for nodes in (estimator.tree_ for estimator in trees):
        nodes.feature[:] = np.where(nodes.feature < 0, nodes.feature, word_indices[nodes.feature])
        # scikit-learn tests x <= 3.5, which emlearn would write as x < 3.
        nodes.threshold[:] = np.floor(nodes.threshold) + 1
    exported = emlearn.convert(model, method="inline", dtype="int32_t").save(name="model", include_proba=False)
    files, source = (
        emit_classifier_files(context, build_kernel_chain(kernels), None),
        CLASSIFY.get_source_path(context.name),
    )
    template = jinja2.Template((Path(__file__).parent / "c/emlearn_classifier.c.j2").read_text())
    # A single tree is called directly, without voting.
    text = template.render(name=context.name, function="model_predict" if len(trees) > 1 else "model_tree_0")
    files |= {"kernels.h": files[source], "model.h": exported, source: text}
    return load_emulated_calls(
        context, link_firmware(context.name, files, settings.toolchain), CLASSIFY.count_feature_bytes(kernels)
    )
