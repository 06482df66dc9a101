"""What each family computes and accepts, read from its declaration.

``python -m texture_core.features.catalogue > docs/features.md`` writes the page.
"""

from __future__ import annotations

import ast
import inspect
import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from textwrap import dedent
from typing import Any

from pydantic_core import to_jsonable_python

from texture_core.features.family import Family
from texture_core.features.feature import Feature
from texture_core.features.recipes import RECIPES
from texture_core.features.registry import FAMILIES, find_family


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    """A JSON value; None when the parameter is unset or required."""
    doc: str


@dataclass(frozen=True)
class Description:
    kind: str
    summary: str
    details: str
    version: int
    parameters: tuple[Parameter, ...]
    width: int | None
    """Number of values with the default parameters; None if a parameter has no default."""


def describe(kind: str) -> Description:
    family = find_family(kind)
    family.model_rebuild()
    summary, _, details = inspect.cleandoc(family.__doc__ or "").partition("\n\n")
    fields, docs = family.model_fields, _attribute_docs(family)
    parameters = tuple(
        Parameter(
            name,
            None
            if field.is_required()
            else to_jsonable_python(field.get_default(call_default_factory=True)),
            " ".join((field.description or docs.get(name, "")).split()),
        )
        for name, field in sorted(fields.items(), key=lambda entry: entry[0] == "context")
    )
    required = any(field.is_required() for field in fields.values())
    width = None if required else len(family().columns)
    return Description(kind, " ".join(summary.split()), details, family.version, parameters, width)


def _attribute_docs(family: type[Family]) -> dict[str, str]:
    """The strings under its fields. Pydantic would parse them whenever a command starts."""
    docs = {}
    for base in reversed(family.__mro__[: family.__mro__.index(Family)]):
        with suppress(OSError, TypeError):  # a class that was typed at a prompt has no source
            (declaration,) = ast.parse(dedent(inspect.getsource(base))).body
            for pair in pairwise(ast.iter_child_nodes(declaration)):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        docs[name] = text
    return docs


def markdown() -> str:
    """The text of docs/features.md."""
    families = [describe(kind) for kind in FAMILIES]
    lines = [
        "# Feature catalogue",
        "",
        "<!-- Written by `python -m texture_core.features.catalogue > docs/features.md`. -->",
        "",
        "A `[[features]]` table in a job file gives a `kind` and any of its parameters. It may",
        "also give `pca` (components to keep) and `weight`, which only the model uses.",
        "[Methods](methods.md) has the definitions and shows how to add a family of your own.",
        "",
        "| Kind | Values by default | Summary |",
        "|---|---|---|",
        *(f"| [`{f.kind}`](#{f.kind}) | {f.width} | {f.summary} |" for f in families),
        "",
        "## Recipes",
        "",
        "| Recipe | Features, with the settings that differ from the defaults | Classifier |",
        "|---|---|---|",
    ]
    for name, recipe in RECIPES.items():
        features = "<br>".join(map(_settings, recipe.features))
        lines.append(f"| `{name}` | {features} | `{recipe.model['classifier']}` |")
    for family in families:
        lines += ["", f"## {family.kind}", "", family.summary, "", family.details, ""]
        lines.append(f"Version {family.version}.")
        if family.parameters:
            lines += ["", "| Parameter | Default | Meaning |", "|---|---|---|"]
            lines += [f"| `{p.name}` | {_code(p.default)} | {p.doc} |" for p in family.parameters]
    return "\n".join(lines) + "\n"


def _code(value: Any) -> str:
    return "unset" if value is None else f"`{json.dumps(value)}`"


def _settings(feature: Feature) -> str:
    usual = Feature(type(feature.family)()).to_table()
    table = feature.to_table()
    changed = [f"{key} {_code(value)}" for key, value in table.items() if value != usual.get(key)]
    return ", ".join([f"**{feature.family.kind}**", *changed])


if __name__ == "__main__":
    print(markdown(), end="")
