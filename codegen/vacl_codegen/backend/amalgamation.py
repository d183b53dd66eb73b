"""Joins a source, the generated headers and the runtime files that it includes into one translation unit."""

import operator
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from vacl_runtime import read_runtime_file

CONFIG_HEADER = "generated/vacl_config.h"

INCLUDE = re.compile(r'#include (?:"([^"]+)"|<[^>]+>)')
INCLUDE_GUARD = re.compile(r"^#ifndef (\w+)\n#define \1\n(.*)^#endif\n\Z", re.MULTILINE | re.DOTALL)
CONDITIONAL = re.compile(r"#(if|ifdef|ifndef|elif|else|endif)\b *(.*?) *(?:/\*.*)?")
CONFIG_CONDITION = re.compile(r"(!?)(VACL_\w+)(?: (==|!=|<|>) (\d+))?")
INTEGER_MACRO = re.compile(r"^#define (VACL_\w+) \(?(-?\d+)\b", re.MULTILINE)
MACRO_DEFINITION = re.compile(r"^#define (\w+)(?:.*\\\n)*.*\n", re.MULTILINE)
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt}


@dataclass(frozen=True)
class TranslationUnit:
    source: str  # starts with a comment
    headers: Mapping[str, str]  # the generated ones, by include path; one is CONFIG_HEADER

    @property
    def config(self) -> dict[str, int]:
        return {name: int(value) for name, value in INTEGER_MACRO.findall(self.headers[CONFIG_HEADER])}


@dataclass
class _Conditional:
    is_resolved: bool  # otherwise its directives are left to the C compiler
    is_active: bool = True


def amalgamate(unit: TranslationUnit) -> str:
    """Each file follows the files that it includes. System and public headers remain as #include lines."""
    external_includes, sections = _expand_includes(unit)
    comment, _, code = sections.pop("").partition("*/\n")
    texts = [f"/* ---- {path} ---- */\n\n{text}" for path, text in sections.items() if _strip_comments(text)]
    text = "\n".join([f"{comment}*/", *external_includes, "", *texts, "/* ---- entry points ---- */\n", code])
    return re.sub(r"\n{3,}", "\n\n", _remove_unused_macros(text))


def list_included_files(unit: TranslationUnit) -> list[str]:
    """The paths of the runtime files and generated headers that `unit` includes, directly or not."""
    return [path for path in _expand_includes(unit)[1] if path]


def _expand_includes(unit: TranslationUnit) -> tuple[list[str], dict[str, str]]:
    """The #include lines that remain, and the code by path in dependency order. The source's path is empty."""
    config, visited = unit.config, set[str]()
    external_includes, sections = dict[str, None](), dict[str, str]()

    def expand_file(path: str, text: str) -> None:
        visited.add(path)
        lines = []
        for line in resolve_conditionals(INCLUDE_GUARD.sub(r"\2", text), config):
            if not (include := INCLUDE.match(line)):
                lines += [] if line == "#pragma once" else [line]
            elif "/" not in (included := include[1] or ""):
                external_includes[include[0]] = None
            elif included not in visited:
                expand_file(included, unit.headers.get(included) or read_runtime_file(included))
        sections[path] = "\n".join([*lines, ""])

    expand_file("", unit.source)
    return sorted(external_includes, key=lambda line: ('"' in line, line)), sections


def resolve_conditionals(text: str, config: Mapping[str, int]) -> Iterator[str]:
    """The active lines of `text`. Conditionals on macros that are not in `config` are kept whole."""
    stack: list[_Conditional] = []
    for line in text.splitlines():
        if directive := line.startswith("#") and CONDITIONAL.fullmatch(line):
            keyword, condition = directive.groups()
            if keyword.startswith("if"):
                is_resolved = not config.keys().isdisjoint(re.findall(r"\w+", condition))
                stack.append(_Conditional(is_resolved, not is_resolved or _evaluate_condition(line, condition, config)))
            conditional = stack.pop() if keyword == "endif" else stack[-1]
            if conditional.is_resolved:
                if keyword == "elif":
                    raise ValueError(f"'{line}' follows a configuration conditional; nest it in #else")
                conditional.is_active ^= keyword == "else"
                continue
        if all(conditional.is_active for conditional in stack):
            yield line


def _evaluate_condition(line: str, condition: str, config: Mapping[str, int]) -> bool:
    if not (line.startswith("#if ") and (match := CONFIG_CONDITION.fullmatch(condition))):
        raise ValueError(f"'{line}' must test one configuration macro: '#if X', '#if !X' or '#if X > 1'")
    negation, name, comparison, operand = match.groups()
    value = int(not config[name]) if negation else config[name]
    return bool(COMPARISONS[comparison](value, int(operand)) if comparison else value)


def _strip_comments(text: str) -> str:
    return COMMENT.sub("", text).strip()


def _remove_unused_macros(text: str) -> str:
    while True:
        occurrences = Counter(re.findall(r"[A-Za-z_]\w*", _strip_comments(text)))
        definitions = Counter(MACRO_DEFINITION.findall(text))
        if not (unused := {name for name, count in definitions.items() if occurrences[name] == count}):
            return text
        text = re.sub(rf"(?m)^#define (?:{'|'.join(unused)})\b(?:.*\\\n)*.*\n", "", text)
