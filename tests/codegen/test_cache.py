"""The pass cache: its keys, its size limit, and damaged or concurrent entries."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import vacl
from vacl_codegen import disk_cache
from vacl_codegen.config.sensor import load_sensor
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.passes import cache, extract_features
from vacl_codegen.passes.cache import cache_pass, compute_fingerprint
from vacl_codegen.passes.cached_views import CachedViews
from vacl_codegen.passes.classifier import kernel_trees, rejector_training
from vacl_codegen.render.noise import make_zero_noise
from vacl_codegen.render.views import Views


@dataclass(frozen=True)
class Record:
    values: object
    derived: object = field(default=None, compare=False)

    @cached_property
    def length(self):
        return len(self.values)


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "vacl"


@pytest.fixture
def counted_pass(cache_directory):
    """A cached pass that returns a megabyte, and the arguments for which it ran."""
    calls = []

    @cache_pass
    def fill_array(value):
        calls.append(value)
        return np.full(10**6, value, np.uint8)

    return fill_array, calls


def test_different_values_have_different_fingerprints():
    values = [None, 0, 0.0, False, "0", b"0", "", (), ((),), (0,), [0], {0}, {0: 0}, {0: 1}, ("a", "b"), ("ab",)]
    values += [
        ("a>", "b"),
        ((0, 1), 2),
        (0, (1, 2)),
        Record(0),
        Record(1),
        load_sensor("default"),
        load_sensor("paper"),
    ]
    values += [np.zeros(shape, dtype) for shape in ((), 0, 4, (2, 2)) for dtype in ("i4", "f4")]
    values += [np.arange(4).reshape(2, 2), np.arange(4).reshape(2, 2).T, np.float32(0.1), 0.1, 0.1 + 1e-16]
    assert len(set(map(compute_fingerprint, values))) == len(values)


def test_fingerprint_ignores_identity_memory_order_and_derived_values():
    array = np.arange(6.0).reshape(2, 3)
    record = Record((array, array), derived=print)
    assert record.length == 2
    assert compute_fingerprint(record) == compute_fingerprint(Record((array.copy(), np.asfortranarray(array))))


@pytest.mark.parametrize("value", [print, object(), np.array([print])])
def test_fingerprint_rejects_what_is_not_plain_data(value):
    with pytest.raises(TypeError, match="plain data"):
        compute_fingerprint([value])


def test_pass_runs_once_for_each_argument_and_compiler_version(counted_pass, monkeypatch):
    fill_array, calls = counted_pass
    assert [fill_array(value)[0] for value in (1, 2, 1)] == [1, 2, 1] and calls == [1, 2]
    monkeypatch.setattr(cache, "_compute_compiler_digest", lambda: "another version")
    assert fill_array(1)[0] == 1 and calls == [1, 2, 1]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:999], lambda data: data.replace(b"\7", b"\6")])
def test_damaged_entry_is_computed_again(counted_pass, cache_directory, damage):
    fill_array, calls = counted_pass
    fill_array(7)
    (path,) = cache_directory.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert (fill_array(7) == 7).all() and calls == [7, 7]


def test_size_limit_evicts_the_least_recently_used_entries_only(counted_pass, cache_directory, monkeypatch):
    fill_array, calls = counted_pass
    monkeypatch.setenv(disk_cache.LIMIT_VARIABLE, "4")
    cache_directory.mkdir()
    (cache_directory / "notes.txt").write_text("not an entry")
    for value in (1, 2, 3, 1, 4, 1, 3, 2):
        fill_array(value)
        assert sum(path.stat().st_size for path in cache_directory.iterdir()) <= 4e6
    assert calls == [1, 2, 3, 4, 2] and (cache_directory / "notes.txt").exists()


def test_size_limit_of_zero_stores_no_pass(counted_pass, cache_directory, monkeypatch):
    fill_array, calls = counted_pass
    monkeypatch.setenv(disk_cache.LIMIT_VARIABLE, "0")
    assert fill_array(1)[0] == fill_array(1)[0] == 1 and calls == [1, 1] and not cache_directory.exists()
    monkeypatch.setenv(disk_cache.LIMIT_VARIABLE, "2 GB")
    with pytest.raises(InputError, match="VACL_CACHE_MB must be a whole number"):
        fill_array(1)


def test_concurrent_writers_and_evictions_give_correct_results(counted_pass, monkeypatch):
    monkeypatch.setenv(disk_cache.LIMIT_VARIABLE, "3")
    values = np.random.default_rng(0).integers(0, 5, 100).tolist()
    with ThreadPoolExecutor(6) as pool:
        assert all(
            (array == value).all() for array, value in zip(pool.map(counted_pass[0], values), values, strict=True)
        )


def test_unwritable_cache_does_not_fail_a_pass(counted_pass, cache_directory):
    cache_directory.touch()
    assert counted_pass[0](1)[0] == 1


@pytest.mark.parametrize(("subdivisions", "entry_count"), [(1, 0), (4, 1)])
def test_frames_of_a_fine_mesh_are_cached_unchanged(cache_directory, subdivisions, entry_count):
    mesh, sensor = trimesh.creation.icosphere(subdivisions, 30), load_sensor("default")
    poses = Poses(Rotation.random(20, 0).as_matrix(), np.tile([0.0, 0, 300], (20, 1)))
    views = Views(Surface.from_arrays(mesh.vertices, mesh.faces, True), sensor, poses, make_zero_noise(sensor, 20))
    expected = views[1:].render()
    assert expected.any() and all(np.array_equal(CachedViews.from_views(views)[1:].render(), expected) for _ in "12")
    assert len(list(cache_directory.glob("*"))) == entry_count


def test_another_target_budget_and_name_reuse_training_and_match_a_cold_compile(tmp_path, monkeypatch):
    options = {"samples": 3000, "locate": False, "target": "cortex-m7", "flash": "20K", "name": "cabin"}
    vacl.compile("house", tmp_path / "first", samples=3000, locate=False)
    with monkeypatch.context() as patch:
        patch.setattr(extract_features, "list_workspace_items", None)  # called only to measure views
        patch.setattr(kernel_trees, "train_tree", None)
        patch.setattr(rejector_training, "_render_distractors", None)
        warm = vacl.compile("house", tmp_path / "warm", **options)
    monkeypatch.setattr(cache, "get_size_limit", lambda: 0)
    assert vacl.compile("house", tmp_path / "cold", **options).program == warm.program
