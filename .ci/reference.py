"""Write docs/api.md from the docstrings. With --check, fail if it is out of date."""

import ast
import dataclasses
import inspect
import re
import sys
from itertools import pairwise
from pathlib import Path

import tellapart as ta

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
INTRODUCTION = """# Python API

Everything is under `import tellapart as ta`, and is typed. Modules below the top level may change.
This page is written from the docstrings; `help(ta.power)` shows one with its examples. Wherever a
function takes a `design`, it may be `{"lag": [1, 2, 4]}`, `{"rates": [0.3, 0.7]}`, a list of rows,
a DataFrame, a CSV file, a [short form](commands.md#giving-a-design) or another result's `design`.
The [plots](commands.md#plots) are in `ta.plots`. A result's `to_dict()` gives its JSON.
"""
LISTED = ("Parameters", "Attributes")


def one_line(text):
    return " ".join(text.split())


def sections(docstring):
    """The opening text under "", and each of NumPy's sections under its title."""
    opening, *rest = re.split(r"^(\w+)\n-{3,}\n", docstring or "", flags=re.MULTILINE)
    return {"": opening} | dict(zip(rest[::2], rest[1::2], strict=True))


def entries(section):
    return re.findall(r"^(\S[^:\n]*)(?::.*)?\n((?: +.*\n?)+)", section, re.MULTILINE)


def listed(rows):
    return "\n".join(f"- `{name.strip()}`: {one_line(text)}" for name, text in rows)


def signature(name, function):
    """Without types, which the text gives better."""
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def members(kind):
    """A class's own public fields, properties and methods, with their docstrings."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    for node, following in pairwise([*body, None]):
        if isinstance(node, ast.AnnAssign):
            text = following.value.value if isinstance(following, ast.Expr) else ""
            yield node.target.id, text
        elif isinstance(node, ast.FunctionDef) and node.name != "to_dict":
            member = getattr(kind, node.name)
            name = signature(node.name, member) if callable(member) else node.name
            yield name, sections(inspect.getdoc(member))[""]


def described(name):
    value = getattr(ta, name)
    parts = sections(inspect.getdoc(value))
    is_called = "Parameters" in parts or not inspect.isclass(value)
    opening = [f"`{signature(name, value)}`" if is_called else "", parts[""]]
    for kind, text in entries(parts.get("Returns", "")):
        opening.append(f"Returns `{kind.strip()}`. {text}")
    rows = [row for key in LISTED for row in entries(parts.get(key, ""))]
    if inspect.isclass(value) and not (is_called and dataclasses.is_dataclass(value)):
        public = [(key, text) for key, text in members(value) if not key.startswith("_")]
        bases = [f"`{each.__name__}`" for each in value.__bases__ if each.__name__ in ta.__all__]
        plain = bases + [f"`{key}`" for key, text in public if not text]
        rows += [row for row in public if row[1]]
        if plain and "Attributes" not in parts:
            opening.append(f"It has {'all of ' * bool(bases)}{', '.join(plain)}.")
    blocks = [f"### {name}", one_line(" ".join(opening)), listed(rows)]
    return "\n\n".join(filter(None, blocks))


def page():
    names = sorted(set(ta.__all__) - {"__version__", "plots"}, key=str.lower)
    classes = [name for name in names if inspect.isclass(getattr(ta, name))]
    functions = [name for name in names if name not in classes]
    parts = ["## Functions", *map(described, functions), "## Classes", *map(described, classes)]
    return INTRODUCTION + "\n" + "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    if "--check" not in sys.argv:
        PAGE.write_text(page(), encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/api.md is out of date; run python .ci/reference.py")
