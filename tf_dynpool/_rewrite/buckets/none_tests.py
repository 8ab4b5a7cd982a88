"""Finds in a function's source the sizes that it tests for `None`, and so expects to be unknown."""

import ast
import functools
import linecache
from collections.abc import Iterator, Sequence
from typing import Any

# The source text of a shape, such as "x.shape", and an index into it. None means every index.
_Origin = tuple[str, int | None]


def is_tested_for_none(filename: str, line: int, axis: int, rank: int) -> bool:
    """Whether the function around `line` tests this axis of each shape that the line reads."""
    read, tested = _read_and_tested("".join(linecache.getlines(filename)), line)
    indices = (None, axis, axis - rank)
    return bool(read) and all(any((shape, i) in tested for i in indices) for shape in read)


@functools.lru_cache(maxsize=256)
def _read_and_tested(source: str, line: int) -> tuple[set[str], set[_Origin]]:
    around = [
        node
        for node in ast.walk(_parsed(source))
        if isinstance(node, ast.FunctionDef | ast.Lambda) and _spans(node, line)
    ]
    nodes = list(ast.walk(around[-1])) if around else []
    on_line = [n for n in nodes if isinstance(n, ast.Name | ast.Attribute) and _spans(n, line)]
    read = {shape for node in on_line for shape, _ in _origins(node, nodes)}
    tested = (_origins(node, _without_other_values(nodes, node)) for node in _tested(nodes))
    return read, {origin for origins in tested for origin in origins}


def _without_other_values(nodes: Sequence[ast.AST], test: Any) -> list[ast.AST]:
    """Returns `nodes` without the assignments, except each variable's last one before `test`."""
    place = test.lineno, test.col_offset
    earlier = [
        node
        for node in nodes
        if isinstance(node, ast.Assign) and (node.end_lineno, node.end_col_offset) <= place
    ]
    last = {ast.unparse(n.targets[0]): n for n in sorted(earlier, key=lambda n: n.lineno)}
    return [*last.values(), *(node for node in nodes if not isinstance(node, ast.Assign))]


@functools.lru_cache(maxsize=16)
def _parsed(source: str) -> ast.AST:
    try:
        return ast.parse(source)
    except SyntaxError:
        return ast.Module([], [])


def _spans(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _tested(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """What is tested for None: the `n` in `n is None`, `None in n` and `n or tf.shape(x)[0]`."""
    for node in nodes:
        match node:
            case ast.Compare(left=tested, comparators=[ast.Constant(value=None)]):
                yield tested
            case ast.Compare(left=ast.Constant(value=None), comparators=[tested]):
                yield tested
            case ast.BoolOp(op=ast.Or(), values=[tested, other]) if "shape(" in ast.unparse(other):
                yield tested


def _origins(
    node: ast.AST, nodes: Sequence[ast.AST], seen: Sequence[str] = ()
) -> Iterator[_Origin]:
    """The entries of static shapes that `node` may refer to, following assignments in `nodes`."""
    match node:
        case ast.Attribute(attr="shape" | "get_shape") if ast.unparse(node) != "tf.shape":
            yield ast.unparse(node), None
        case (
            ast.Attribute(value=shape, attr="as_list")
            | ast.Call(func=ast.Attribute(attr="as_list" | "get_shape") as shape)
        ):
            yield from _origins(shape, nodes, seen)
        case ast.Call(func=ast.Name(id="list" | "tuple" | "enumerate" | "zip"), args=parts):
            yield from (origin for part in parts for origin in _origins(part, nodes, seen))
        case ast.Subscript(value=value, slice=key):
            text = ast.unparse(key)
            index = int(text) if text.lstrip("-").isdigit() else None
            yield from ((shape, index) for shape, _ in _origins(value, nodes, seen))
        case ast.Name(id=name) if name not in seen:
            for assigned in _values_of(name, nodes):
                yield from _origins(assigned, nodes, [*seen, name])


def _values_of(name: str, nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=target)], value=value) if target == name:
                yield value
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value):
                for i in (i for i, target in enumerate(targets) if ast.unparse(target) == name):
                    is_paired = isinstance(value, ast.Tuple) and len(value.elts) == len(targets)
                    yield (
                        vars(value)["elts"][i]
                        if is_paired
                        else ast.Subscript(value, ast.Constant(i))
                    )
            case ast.For(target=target, iter=value) | ast.comprehension(target=target, iter=value):
                if name in map(ast.unparse, getattr(target, "elts", [target])):
                    yield value
