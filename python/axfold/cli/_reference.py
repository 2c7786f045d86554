"""`axfold ops`: the operators, in their schemas' own words."""

import difflib
import textwrap
from argparse import Namespace
from collections.abc import Iterator

from axfold._native import runtime

_PREAMBLE = """\
# Operators

`axfold ops --markdown` generates this page from the operators' schemas. In a signature, `?` marks
an optional blob and `...` any number more. A row is a slice along axis 0.
[The runtime's page](runtime.md) has the rules that all operators share."""


def _schema(name: str) -> runtime.Schema:
    schema = runtime.find_schema(name) if name.isascii() else None
    if schema is None:
        similar = difflib.get_close_matches(name, runtime.operator_types())
        hint = f"did you mean {' or '.join(similar)}?" if similar else "`axfold ops` lists them"
        raise ValueError(f"there is no operator {name!r}; {hint}")
    return schema


def _signature(schema: runtime.Schema) -> str:
    return f"{schema.type}({schema.inputs}) -> {schema.outputs}"


def _summary(schema: runtime.Schema) -> str:
    sentences = [schema.doc]
    if not schema.has_gradient and not schema.type.endswith("Gradient"):
        sentences.append("It has no gradient.")
    if not schema.has_gpu_kernel:
        sentences.append("It runs on the CPU, even if given a GPU.")
    return " ".join(sentences)


def _plain(schema: runtime.Schema) -> Iterator[str]:
    yield _signature(schema)
    yield textwrap.fill(_summary(schema), 80)
    for argument in schema.arguments:
        doc = textwrap.indent(textwrap.fill(argument.doc, 76), "    ")
        yield f"{argument.name} (default: {argument.fallback})\n{doc}"


def _markdown(schema: runtime.Schema) -> Iterator[str]:
    yield f"## {schema.type}"
    yield f"`{_signature(schema)}`"
    yield textwrap.fill(_summary(schema), 100)
    if schema.arguments:
        rows = [f"| `{each.name}` | {each.fallback} | {each.doc} |" for each in schema.arguments]
        yield "\n".join(["| Argument | Default | Meaning |", "|---|---|---|", *rows])


def ops(options: Namespace) -> None:
    names = [options.name] if options.name else runtime.operator_types()
    schemas = [_schema(name) for name in names]
    if options.markdown:
        print(_PREAMBLE, *(block for schema in schemas for block in _markdown(schema)), sep="\n\n")
    elif options.name:
        print(*_plain(schemas[0]), sep="\n\n")
    else:
        print(*map(_signature, schemas), sep="\n")
