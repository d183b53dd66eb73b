import json
import shutil
import subprocess
import sys

import pytest

import vacl

FOUR_CLASSES = """
[cost]
f1 = 5
f2 = 10
f3 = 20
[aspect]
C1 = { population = 2, f1 = [0, 1], f2 = [0, 1], f3 = [0, 1] }
C2 = { population = 2, f1 = [2, 3], f2 = [0, 1], f3 = [0, 1] }
C3 = { population = 3, f1 = [2, 3], f2 = [2, 3], f3 = [0, 1] }
C4 = { population = 3, f1 = [2, 3], f2 = [2, 3], f3 = [2, 3] }
"""
CONGRUENT = "C5 = { population = 4, f1 = [2, 3], f2 = [2, 3], f3 = [2, 3] }\n"
PREREQUISITES = FOUR_CLASSES.replace("[aspect]", "needles = 7\nlabels = 2\n[aspect]") + CONGRUENT
PREREQUISITES += '[requires]\nlabels = ["needles"]\nf1 = ["labels"]\nf2 = ["labels"]\nf3 = ["needles", "f2"]\n'
WARNINGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror", "-O2"]
MAIN_SOURCE = """
#include <stdio.h>
#include "table.h"
#define FEATURE(name, index) VALUE table_feature_##name(void *row) { printf(#name " "); return ((VALUE *)row)[index]; }
FEATURE(f1, 0) FEATURE(f2, 1) FEATURE(f3, 2)
void table_prepare_needles(void *row) { (void)row; printf("needles "); }
void table_prepare_labels(void *row) { (void)row; printf("labels "); }
int main(void)
{
    VALUE rows[4][3] = {{0, 1, 0}, {2, 0, 1}, {3, 2, 1}, {2, 3, 2}};
    for (int row = 0; row < 4; row++) {
        table_result result = table_classify(rows[row]);
        printf("-> %d of", result.aspect);
        for (int i = 0; i < result.candidate_count; i++) printf(" %d", result.candidates[i]);
        printf("\\n");
    }
    return TABLE_ASPECT_C5 != 4 || TABLE_ASPECT_COUNT != 5;
}
"""


@pytest.fixture
def write_problem(tmp_path):
    def write_file(text):
        (tmp_path / "table.toml").write_text(text, encoding="utf-8")
        return tmp_path / "table.toml"

    return write_file


def compile_c(directory, *arguments):
    compiler = ["cc"] if shutil.which("cc") else [sys.executable, "-m", "ziglang", "cc"]
    subprocess.run([*compiler, *WARNINGS, "-Isrc", *arguments], cwd=directory, check=True)


def test_paper_example_costs_24_with_f2_at_the_root(write_problem, command):
    solved = json.loads(command("solve", write_problem(FOUR_CLASSES), "--json")[1])
    assert (solved["expected_cost"], solved["optimal"], solved["greedy_cost"]) == (24.0, True, 25.0)
    assert (solved["tree"]["feature"], solved["tree"]["thresholds"]) == ("f2", [1.5])
    assert [child["feature"] for child in solved["tree"]["children"]] == ["f1", "f3"]


def test_the_tree_is_printed(write_problem, command):
    assert command("solve", write_problem(PREREQUISITES))[1].splitlines() == [
        "compute needles, labels, f2",
        "  f2 < 1.5: compute f1",
        "    f1 < 1.5: C1",
        "    f1 >= 1.5: C2",
        "  f2 >= 1.5: compute f3",
        "    f3 < 1.5: C3",
        "    f3 >= 1.5: C5, C4 (parallel)",
        f"Expected cost {19 + (4 * 5 + 10 * 20) / 14:.13g}: optimal",
    ]


def test_congruent_aspects_give_a_parallel_leaf_of_zero_cost(write_problem):
    solved = vacl.solve(
        write_problem(
            FOUR_CLASSES.replace("C4 = { population = 3", CONGRUENT.replace("4", "2") + "C4 = { population = 1")
        )
    )
    assert solved.expected_cost == 24.0
    assert solved.tree["children"][1]["children"][1] == {"aspects": ["C5", "C4"], "parallel": True}


def test_one_feature_gives_a_multiway_split(write_problem):
    aspects = "".join(f"a{value} = {{ population = 1, f = {value} }}\n" for value in (0.1, 0.2, 0.7, 3))
    tree = vacl.solve(write_problem("[cost]\nf = 1\n[aspect]\n" + aspects.replace("a0.", "a"))).tree
    assert tree["thresholds"] == [0.15, 0.45, 1.85]
    assert [child["aspects"] for child in tree["children"]] == [["a1"], ["a2"], ["a7"], ["a3"]]


def test_expansion_limit_gives_an_unproven_tree(write_problem):
    solved = vacl.solve(write_problem(FOUR_CLASSES), limit=0)
    assert not solved.optimal and solved.lower_bound <= 24 < solved.expected_cost


@pytest.mark.parametrize(("prefix", "value_type"), [("", "double"), ("integer = true", "int32_t")])
def test_the_c_calls_each_function_once_and_after_its_prerequisites(write_problem, tmp_path, prefix, value_type):
    vacl.solve(write_problem(prefix + PREREQUISITES), tmp_path)
    (tmp_path / "main.c").write_text(MAIN_SOURCE)
    compile_c(tmp_path, f"-DVALUE={value_type}", "main.c", "src/table.c", "-o", "main")
    assert subprocess.check_output([tmp_path / "main"], text=True).splitlines() == [
        "needles labels f2 f1 -> 0 of 0",
        "needles labels f2 f1 -> 1 of 1",
        "needles labels f2 f3 -> 2 of 2",
        "needles labels f2 f3 -> 4 of 4 3",
    ]


@pytest.mark.parametrize("count", [1, 12])
def test_names_are_escaped_and_identifiers_are_unique(write_problem, tmp_path, count):
    names = ["a b", "a_b", "A_B", "a_b_2", "count", "int", "*/ #error /*", "??/", "面", "点", "x\ny\\", ""][:count]
    keys = [json.dumps(name) for name in names]
    text = "[cost]\n" + "".join(f"{key} = 1\n" for key in keys)
    for aspect in keys:
        text += f"[aspect.{aspect}]\npopulation = 1\n" + "".join(f"{key} = {int(key == aspect)}\n" for key in keys)
    vacl.solve(write_problem(text), tmp_path, name="my part")
    compile_c(tmp_path, "-c", "src/my_part.c")
    header = (tmp_path / "src/my_part.h").read_text()
    assert len({line.split()[1] for line in header.splitlines() if line.startswith("double")}) == count
    assert count == 1 or 'my_part_feature_a_b(void *context); /* "a_b"' in header


def test_only_generated_files_are_overwritten(write_problem, tmp_path):
    vacl.solve(write_problem(FOUR_CLASSES), tmp_path)
    vacl.solve(write_problem(FOUR_CLASSES + CONGRUENT), tmp_path)
    header = (tmp_path / "src/table.h").read_text()
    assert "C5" in header
    (tmp_path / "src/table.c").write_text("user content")
    with pytest.raises(vacl.InputError, match=r"table\.c was not written by vacl"):
        vacl.solve(write_problem(FOUR_CLASSES), tmp_path)
    assert [(tmp_path / "src" / name).read_text() for name in ("table.c", "table.h")] == ["user content", header]
    with pytest.raises(vacl.InputError, match="a file is in the way"):
        vacl.solve(write_problem(FOUR_CLASSES), tmp_path / "table.toml")


def edit_problem(old, new):
    return FOUR_CLASSES.replace(old, new, 1)


INVALID_PROBLEMS = {
    "aspect 'C1': feature 'f2' is missing": edit_problem(" f2 = [0, 1],", ""),
    "aspect 'C1': feature 'f4' is missing": edit_problem("f3 = 20", "f3 = 20\nf4 = 1"),
    "aspect 'C1': not in [cost]: unknown feature 'f3'": edit_problem("f3 = 20", ""),
    "aspect 'C2': 'f1' is a reversed interval: [3, 2]": edit_problem("[2, 3]", "[3, 2]"),
    "aspect 'C2': 'f1' must be [low, high]": edit_problem("[2, 3]", "[2, 3, 4]"),
    "aspect 'C2': 'f1' must be a finite number": edit_problem("[2, 3]", "[2, nan]"),
    "aspect 'C1': 'f1' must be a finite number": edit_problem("[0, 1]", "[-inf, 1]"),
    "aspect 'C2': 'f1' must hold 32-bit integers": "integer = true" + edit_problem("[2, 3]", "[2, 3.5]"),
    "aspect 'C1': 'f1' must hold 32-bit integers": "integer = true" + edit_problem("[0, 1]", "[0, 3e9]"),
    "'integer' must be true or false": "integer = 1" + FOUR_CLASSES,
    "the cost of 'f2' is negative": edit_problem("10", "-10"),
    "the cost of 'f2' must be a finite number": edit_problem("10", "nan"),
    "the cost of 'f3' must be a finite number": edit_problem("20", '"20"'),
    "the cost of 'f1' must be a finite number": edit_problem("5", "true"),
    "aspect 'C3': the population is negative": edit_problem("population = 3", "population = -3"),
    "aspect 'C3': 'population' is missing": edit_problem("population = 3,", ""),
    "every population is 0": "[cost]\nf = 1\n[aspect.a]\npopulation = 0\nf = 1",
    "'population' cannot name a feature": edit_problem("f3 = 20", "population = 1"),
    "unknown key 'costs'; did you mean 'cost'?": edit_problem("[cost]", "[costs]"),
    "expected a [cost] section": "integer = true",
    "expected a [aspect.NAME] section": "[cost]\nf = 1",
    "'requires' must be a section": "requires = 1" + FOUR_CLASSES,
    "[requires]: unknown feature 'f9'": FOUR_CLASSES + "[requires]\nf9 = []",
    "'f1': unknown prerequisite 'labels'": FOUR_CLASSES + '[requires]\nf1 = ["labels"]',
    "'f1' must be a list of names": FOUR_CLASSES + '[requires]\nf1 = "f2"',
    "circular prerequisites: f2 -> f3 -> f2": FOUR_CLASSES + '[requires]\nf1 = ["f2"]\nf2 = ["f3"]\nf3 = ["f2"]',
    "65 entries are over the limit of 64": "[cost]\n" + "".join(f"f{i} = 1\n" for i in range(65)),
    "1,001 entries are over the limit": "[cost]\nf = 1\n" + "".join(f"[aspect.a{i}]\n" for i in range(1001)),
    "not valid TOML": "[cost",
}


@pytest.mark.parametrize("message", INVALID_PROBLEMS)
def test_invalid_problem_is_rejected_with_its_cause(write_problem, message):
    with pytest.raises(vacl.InputError, match=r"table\.toml: ") as error_info:
        vacl.solve(write_problem(INVALID_PROBLEMS[message]))
    assert message in str(error_info.value)


def test_invalid_problem_exits_with_2_and_writes_nothing(write_problem, tmp_path, command):
    status, stdout, stderr = command("solve", write_problem(edit_problem("10", "-10")), "-o", tmp_path / "out")
    assert (status, stdout, (tmp_path / "out").exists()) == (2, "", False)
    assert "'f2' is negative" in stderr
