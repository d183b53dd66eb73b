"""The rules of a firmware review, checked on the syntax tree of generated C."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from pycparser import CParser, c_ast

from programs import run

MAX_FUNCTION_LINES = 300
SCALAR_TYPES = ["size_t", "uintptr_t", *(f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64))]
SYSTEM_HEADERS = {"stdint.h": "", "stddef.h": "", "stdio.h": ""}
PRELUDE = "".join(f"typedef int {name};" for name in SCALAR_TYPES)
EXTENSIONS = ["-D__attribute__(x)=", "-D__typeof__(x)=int", "-D__asm__(x)=", "-Doffsetof(type,field)=sizeof(type)"]
NUMBER_RUN = re.compile(r"(?<![\w.])(?:-?\d[\d.e+-]*f?,[ \n]*){8,}")
SIDE_EFFECTS = ("++", "--", "p++", "p--")


def list_violations(files: Mapping[str, str], path: str, directory: Path) -> list[str]:
    """Of the file at `path` and of those that it includes. The files are written to `directory`."""
    for name, text in (SYSTEM_HEADERS | dict(files)).items():
        (directory / PurePosixPath(name).name).write_text(text)
    code = run("gcc", "-E", "-xc", "-undef", "-nostdinc", "-I.", *EXTENSIONS, PurePosixPath(path).name, cwd=directory)
    code = NUMBER_RUN.sub(lambda numbers: "0," + "\n" * numbers[0].count("\n"), code)  # tables are slow to parse
    tree = CParser().parse(PRELUDE + "\n" + code)
    typedefs = {node.name: node.type for node in tree.ext if isinstance(node, c_ast.Typedef)}
    return [f"{node.coord}: {rule}" for node in _iterate_nodes(tree) for rule in _list_broken_rules(node, typedefs)]


def _iterate_nodes(node: c_ast.Node) -> Iterator[c_ast.Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += node


def _has_side_effect(node: c_ast.Node) -> bool:
    return any(
        isinstance(child, c_ast.Assignment) or (isinstance(child, c_ast.UnaryOp) and child.op in SIDE_EFFECTS)
        for child in _iterate_nodes(node)
    )


def _list_broken_rules(node: c_ast.Node, typedefs: Mapping[str, c_ast.Node]) -> Iterator[str]:
    arguments = node.args if isinstance(node, c_ast.FuncCall) else None
    if any(isinstance(child, c_ast.ExprList) and child is not arguments for child in node):
        yield "comma operator"
    if arguments and _has_side_effect(arguments):
        yield "assignment in an argument"
    condition = getattr(node, "cond", None)
    if condition and any(isinstance(child, c_ast.Assignment) for child in _iterate_nodes(condition)):
        yield "assignment in a condition"
    if isinstance(node, c_ast.Decl) and _has_positional_fields(node.type, node.init, typedefs):
        yield "positional struct initializer"
    if isinstance(node, c_ast.FuncDef):
        last_line = max(child.coord.line for child in _iterate_nodes(node.body) if child.coord)
        if last_line - node.coord.line > MAX_FUNCTION_LINES:
            yield "function too long"


def _has_positional_fields(type_: c_ast.Node, initializer: c_ast.Node, typedefs: Mapping[str, c_ast.Node]) -> bool:
    """`{0}` is the idiom for zeroing, and does not count."""
    if not isinstance(initializer, c_ast.InitList):
        return False
    if isinstance(type_, c_ast.ArrayDecl):
        return any(_has_positional_fields(type_.type, item, typedefs) for item in initializer.exprs)
    if isinstance(type_, c_ast.TypeDecl):
        return _has_positional_fields(type_.type, initializer, typedefs)
    if isinstance(type_, c_ast.IdentifierType):
        return type_.names[0] in typedefs and _has_positional_fields(typedefs[type_.names[0]], initializer, typedefs)
    if [getattr(item, "value", None) for item in initializer.exprs] == ["0"]:
        return False
    field_types = {field.name: field.type for field in type_.decls}
    return any(
        not isinstance(item, c_ast.NamedInitializer)
        or _has_positional_fields(field_types[item.name[0].name], item.expr, typedefs)
        for item in initializer.exprs
    )
