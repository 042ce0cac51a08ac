"""The digests of code that format 1 holds in place of its text, computed again as they were."""

import ast
import dis
import hashlib
import inspect
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from tellapart.models.learner import Learner
from tellapart.reading.code import run_file
from tellapart.reading.functions import nested

_PROVIDED = ("choice", "reward", "trial", "horizon", "arms", "wins", "losses")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def of_model(use: Any, folder: Path) -> set[str]:
    """Every digest that a model's `use` may have had."""
    if not isinstance(use, str):
        return of_object(use)
    if ":" not in use:
        return _of_text(use)
    file, _, name = use.rpartition(":")
    path = folder / file
    siblings = [each for each in run_file(path)[1] if each.parent == path.resolve().parent]
    texts = [each.read_text("utf-8-sig", errors="surrogateescape") for each in (path, *siblings)]
    return _of_text("\n".join([name, *texts]))


def of_object(definition: Any) -> set[str]:
    parts = _of_learner(definition) if isinstance(definition, Learner) else [definition]
    return _of_text("\n".join(text for part in parts for text in _texts(part, set())))


def _of_text(source: str) -> set[str]:
    """The code was printed again without comments, which Python 3.10 does in its own way."""
    texts = [source]
    with suppress(SyntaxError, ValueError):
        parsed = partial(ast.parse, textwrap.dedent(source))
        older = ast.unparse(_Bracketed().visit(parsed()))
        newer = ast.unparse(_unbracketed(parsed()))
        texts = [older.replace("lambda:", "lambda :"), newer.replace("lambda :", "lambda:")]
        texts.append(ast.unparse(parsed()))
    return {digest(text.encode(errors="replace")) for text in texts}


class _Bracketed(ast.NodeTransformer):
    """Python 3.10 prints `(a, b) = c`, where later ones print `a, b = c`."""

    def visit_Tuple(self, node: ast.Tuple) -> ast.AST:
        self.generic_visit(node)
        return ast.Name(ast.unparse(node)) if isinstance(node.ctx, ast.Store) else node


def _unbracketed(tree: ast.AST) -> ast.AST:
    """The reverse, for the targets of assignments and loops."""

    def bare(target: ast.expr) -> Any:
        return ast.Name(ast.unparse(target)[1:-1]) if isinstance(target, ast.Tuple) else target

    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            node.targets = [*map(bare, node.targets)]
        elif isinstance(node, ast.For | ast.comprehension):
            node.target = bare(node.target)
    return tree


def _of_learner(learner: Learner) -> list[Any]:
    """The attributes that a learner had, in their order."""
    start = {name: tuple(entries) for name, entries in learner.start.items()}
    given = (*start, *_PROVIDED)
    takes = [_takes(function, given) for function in (learner.choose, learner.update)]
    names = [entry for entries in start.values() for entry in entries if isinstance(entry, str)]
    names += [*takes[0], *takes[1]]
    parameters = tuple(dict.fromkeys(name for name in names if name not in given))
    return [
        start,
        learner.choose,
        learner.update,
        learner.arms,
        *takes,
        learner._rebound,
        parameters,
    ]


def _takes(function: Any, given: tuple[str, ...]) -> tuple[str, ...]:
    arguments = inspect.signature(function).parameters.values() if function else ()
    return tuple(a.name for a in arguments if a.default is a.empty or a.name in given)


def _texts(part: Any, seen: set[Any]) -> Iterator[str]:
    if isinstance(part, partial):
        yield from _texts(part.func, seen)
        yield from _settings(dict(enumerate(part.args)) | part.keywords, part.func, seen)
        return
    try:
        yield inspect.getsource(part) if callable(part) else repr(part)
    except (OSError, TypeError):
        yield getattr(part, "__qualname__", type(part).__name__)
    if isinstance(part, FunctionType):
        seen.add(part)
        yield from _settings(_referred_to(part), part, seen)


def _settings(values: Mapping[Any, Any], user: Any, seen: set[Any]) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, FunctionType):
            if value not in seen and _folder(value) == _folder(user):
                yield from _texts(value, seen)
        elif (constant := _constant(value)) is not None:
            yield repr((name, constant))


def _constant(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return hashlib.sha256(value.astype(float).tobytes()).hexdigest()
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, dict | list | tuple):
        return [*map(_constant, value.items() if isinstance(value, dict) else value)]
    return value if isinstance(value, int | float | str) else None


def _referred_to(function: FunctionType) -> dict[str, Any]:
    known = function.__globals__
    steps = [step for code in nested(function.__code__) for step in dis.get_instructions(code)]
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    found = {name: known[name] for name in sorted(names) if name in known}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def _folder(function: Any) -> Path | None:
    return Path(function.__code__.co_filename).parent if hasattr(function, "__code__") else None
