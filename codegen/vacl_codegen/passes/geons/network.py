"""Trains a small network on rendered examples, and quantizes it to the firmware's integers."""

import warnings
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
lazy from sklearn.neural_network import MLPClassifier
lazy from threadpoolctl import threadpool_limits

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.ir.geons.hierarchy_tables import HierarchyTables
from vacl_codegen.ir.geons.tables import SET_FEATURE_COUNT, SIZES, Tables, make_lookup_table, make_macros

ACTIVATION_STEPS, LOGIT_STEPS = 32, 16
MAX_WEIGHT = 8191
EXPONENTIALS = make_macros(EXPONENTIAL_COUNT=176) | {
    "exponentials": make_lookup_table(32767 * np.exp(-np.arange(176) / LOGIT_STEPS), np.uint16)
}
BATCH_SIZE = 512
# Step decay of the learning rate: (fraction of the epochs, learning rate).
SCHEDULE = ((0.5, 4e-3), (0.3, 1.2e-3), (0.2, 2.5e-4))


@dataclass(frozen=True)
class Network:
    name: str
    input_count: int
    widths: tuple[int, int]
    class_count: int

    @property
    def padded_class_count(self) -> int:
        """Outputs are computed four at a time."""
        return -(-self.class_count // 4) * 4

    def initialize_weights(self) -> Tables:
        sizes = list(pairwise([self.input_count, *self.widths, self.padded_class_count]))
        return self._quantize_weights([np.zeros(size) for size in sizes], [np.zeros(size[1]) for size in sizes])

    def train_weights(self, examples: Ints, labels: Ints, epochs: int, seed: int) -> Tables:
        mean, stddev = examples.mean(axis=0), examples.std(axis=0) + 4
        scaled = (examples.astype(np.float32) - mean.astype(np.float32)) / stddev.astype(np.float32)
        # Every class must occur, and three keep the output a softmax.
        classes = np.arange(max(self.class_count, 3))
        scaled, labels = np.vstack([scaled, 0 * scaled[: len(classes)]]), np.append(labels, classes)
        model = MLPClassifier(
            self.widths, alpha=0.03, batch_size=min(BATCH_SIZE, len(scaled)), random_state=seed % 2**32
        )
        # One thread, so that the sums do not depend on the number of cores.
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Stochastic Optimizer: Maximum iterations")
            for fraction, rate in SCHEDULE:
                steps = max(round(fraction * epochs), 1)
                model.set_params(learning_rate_init=rate, max_iter=steps, n_iter_no_change=epochs, warm_start=True)
                model.fit(scaled, labels)
        weights, biases = ([layer.astype(float) for layer in layers] for layers in (model.coefs_, model.intercepts_))
        weights[0] = weights[0] / stddev[:, None]
        biases[0] -= mean @ weights[0]
        weights[2] = np.pad(
            weights[2][:, : self.class_count], ((0, 0), (0, self.padded_class_count - self.class_count))
        )
        biases[2] = np.pad(biases[2][: self.class_count], (0, self.padded_class_count - self.class_count))
        return self._quantize_weights(weights, biases)

    def _quantize_weights(self, weights: list[Floats], biases: list[Floats]) -> Tables:
        steps, shifts, tables = (1, ACTIVATION_STEPS, ACTIVATION_STEPS, LOGIT_STEPS), [], {}
        for layer, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
            scaled = matrix * steps[layer + 1] / steps[layer]
            shifts.append(int(np.log2(MAX_WEIGHT / max(np.abs(scaled).max(), 0.01))))
            interleaved = scaled.reshape(len(matrix), -1, 4).swapaxes(0, 1).ravel()
            tables[f"{self.name}_weights_{layer}"] = make_lookup_table(interleaved * 2 ** shifts[-1], np.int16)
            tables[f"{self.name}_biases_{layer}"] = make_lookup_table(
                bias * steps[layer + 1] + 0.5 * matrix.any(), np.int32
            )
        return tables | {f"{self.name}_shifts": make_lookup_table(shifts, np.uint8)}


def build_face_network(selection: HierarchyTables) -> Network:
    class_count = len(selection.labels) + len(selection.surface_ambiguities) + 1
    return Network("face", SIZES["FEATURE_COUNT"] + len(selection.faces), (80, SIZES["EMBEDDING_SIZE"]), class_count)


def build_face_set_network(selection: HierarchyTables) -> Network:
    return Network("set", SET_FEATURE_COUNT, (64, 32), len(selection.volumes) + 1)
