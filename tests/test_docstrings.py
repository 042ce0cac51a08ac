"""Every public name says what it takes, holds and returns."""

import ast
import dataclasses
import inspect
import re
from itertools import pairwise

import pytest

import tellapart as ta


def public():
    for module in (ta, ta.plots):
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                yield f"{module.__name__}.{name}", value
                for key in vars(value) if inspect.isclass(value) else ():
                    member = getattr(value, key, None)
                    is_code = inspect.isfunction(member) or isinstance(member, property)
                    if is_code and not key.startswith("_"):
                        yield f"{name}.{key}", member


def section(value, title):
    """The names that a section of a NumPy-style docstring describes."""
    found = re.search(rf"^{title}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(value), re.M | re.S)
    heads = re.findall(r"^(\S[^:\n]*).*\n +\S", found[1] if found else "", re.M)
    return set(re.findall(r"\w+", " ".join(heads)))


def documented_fields(kind):
    """Those of a class and its bases that have a docstring of their own."""
    sources = [inspect.getsource(each) for each in kind.__mro__ if dataclasses.is_dataclass(each)]
    return {
        node.target.id
        for source in sources
        for node, following in pairwise(ast.parse(source).body[0].body)
        if isinstance(node, ast.AnnAssign) and isinstance(following, ast.Expr)
    }


def undescribed(value):
    if isinstance(value, property) or value is ta.TellapartError:
        return set()
    signature = inspect.signature(value)
    names = {name for name in signature.parameters if name != "self" and name[0] != "_"}
    names -= section(value, "Parameters")
    if inspect.isclass(value):
        return names - documented_fields(value)
    returns_nothing = signature.return_annotation in (None, "None") or value is ta.progress
    return names if returns_nothing or section(value, "Returns") else names | {"its result"}


def test_every_public_name_describes_its_parameters_and_its_result():
    everything = dict(public())
    assert {"tellapart.design", "tellapart.plots.power", "Study.with_priors"} <= everything.keys()
    assert [name for name, value in everything.items() if not inspect.getdoc(value)] == []
    assert {name: left for name, v in everything.items() if (left := undescribed(v))} == {}


@pytest.mark.parametrize("heading", ["Parameters", "Returns"])
def test_a_missing_section_is_noticed(heading):
    def without(path) -> ta.Study: ...

    without.__doc__ = ta.load_study.__doc__.replace(heading, "Notes")
    assert undescribed(without) == {"path" if heading == "Parameters" else "its result"}
