import pytest

from vacl_codegen.backend.amalgamation import (
    CONFIG_HEADER,
    TranslationUnit,
    amalgamate,
    list_included_files,
    resolve_conditionals,
)

CONFIG = {"VACL_ON": 1, "VACL_OFF": 0, "VACL_STEP": 2}


def resolve_lines(text):
    """Lines are separated by |."""
    return "|".join(resolve_conditionals(text.replace("|", "\n"), CONFIG))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#if VACL_ON|a|#else|b|#endif|c", "a|c"),
        ("#if !VACL_ON /* note */|a|#else /* note */|b|#endif", "b"),
        ("#if VACL_STEP > 1|a|#endif|#if VACL_STEP == 1|b|#endif", "a"),
        ("#if VACL_OFF|#if VACL_ON|a|#else|b|#endif|#else|c|#endif", "c"),
        ("#if VACL_OFF|#ifdef __arm__|a|#elif X|b|#endif|#endif|c", "c"),
        ("#ifdef __arm__|#if VACL_ON|a|#endif|#elif X|b|#endif", "#ifdef __arm__|a|#elif X|b|#endif"),
        ("#if VACL_FORMAT != 3|a|#endif", "#if VACL_FORMAT != 3|a|#endif"),
    ],
)
def test_only_configuration_conditionals_are_resolved(text, expected):
    assert resolve_lines(text) == expected


@pytest.mark.parametrize("text", ["#if VACL_ON && X|#endif", "#ifdef VACL_OFF|#endif", "#if VACL_ON|#elif X|#endif"])
def test_unsupported_configuration_conditionals_are_rejected(text):
    with pytest.raises(ValueError, match="configuration"):
        resolve_lines(text)


def test_each_active_file_is_inlined_once_after_its_includes():
    source = """/* Title. */
#include "widget.h"
#include "core/vectors.c"
#include "core/min_max.c"
#if VACL_OFF
#include "core/division.c"
#endif
"""
    unit = TranslationUnit(source, {CONFIG_HEADER: "#define VACL_OFF 0\n"})
    assert list_included_files(unit) == ["core/min_max.c", "core/magnitude.c", "core/vectors.c"]
    text = amalgamate(unit)
    assert text.startswith('/* Title. */\n#include <stdint.h>\n#include "widget.h"\n')
    assert text.count("#include") == 2 and text.count("int32_t min_int32(") == 1 and "#if" not in text


def test_macros_are_kept_only_if_code_uses_them():
    config = """#pragma once
#define VACL_USED 1
#define VACL_USED_INDIRECTLY 2
#define VACL_ONLY_IN_COMMENT 3
#define VACL_ONLY_IN_UNUSED (-4)
#define SUM (VACL_USED_INDIRECTLY + 1)
#define UNUSED(x) \\
    (x + VACL_ONLY_IN_UNUSED)
"""
    source = f'/* Title. */\n#include "{CONFIG_HEADER}"\nint value = VACL_USED + SUM; /* VACL_ONLY_IN_COMMENT */\n'
    text = amalgamate(TranslationUnit(source, {CONFIG_HEADER: config}))
    assert [line.split()[1] for line in text.splitlines() if "#" in line] == [
        "VACL_USED",
        "VACL_USED_INDIRECTLY",
        "SUM",
    ]
    assert "UNUSED" not in text
