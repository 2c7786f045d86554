"""A net as a graph in Graphviz's DOT language."""

from collections.abc import Mapping, Sequence

from axfold.cli._text import printable
from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python import core

# Graphviz reads escapes and HTML entities even in a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _label(*lines: str) -> str:
    return 'label="' + "\\n".join(printable(line).translate(_ESCAPES) for line in lines) + '"'


def draw(net: NetDef, inputs: Mapping[str, str], outputs: Sequence[Sequence[str]]) -> str:
    """Each write to a blob gets its own node. The arguments describe each input and output."""
    statements = [_label(net.name)]
    nodes: dict[str, str] = {}
    for index, (name, description) in enumerate(inputs.items()):
        nodes[name] = f"input{index}"
        statements.append(f"{nodes[name]} [{_label(name, description)}]")
    for index, op in enumerate(net.op):
        colour = "lightblue" if core.IsOperator(op.type) else "salmon"
        statements.append(
            f"op{index} [{_label(op.type)} shape=box style=filled fillcolor={colour}]"
        )
        statements.extend(f"{nodes[name]} -> op{index}" for name in op.input)
        for place, (name, description) in enumerate(zip(op.output, outputs[index], strict=True)):
            nodes[name] = f"op{index}_{place}"
            statements.append(f"{nodes[name]} [{_label(name, description)}]")
            statements.append(f"op{index} -> {nodes[name]}")
    return "digraph {\n" + "".join(f"  {statement};\n" for statement in statements) + "}\n"
