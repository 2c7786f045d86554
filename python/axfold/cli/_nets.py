"""What `run` and `inspect` both ask of a net."""

from collections import Counter
from collections.abc import Iterable

from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python import core


def written_blobs(net: NetDef) -> list[str]:
    return list(dict.fromkeys(name for op in net.op for name in op.output))


def needed_blobs(net: NetDef) -> list[str]:
    """Those that are read before the net writes them."""
    needed: dict[str, None] = {}
    written: set[str] = set()
    for op in net.op:
        needed.update((name, None) for name in op.input if name not in written)
        written.update(op.output)
    return list(needed)


def check_inputs(net: NetDef, names: Iterable[str]) -> None:
    needed = dict.fromkeys([*net.external_input, *needed_blobs(net)])
    for name, count in Counter(names).items():
        if name not in needed:
            valid = ", ".join(needed) or "none"
            raise ValueError(f"net {net.name!r} has no input {name!r}; its inputs are: {valid}")
        if count > 1:
            raise ValueError(f"input {name!r} is given {count} times; expected once")


def lacking_operators(*nets: NetDef) -> str:
    """Such as "Conv (3), Relu (1)", or empty."""
    counts = Counter(op.type for net in nets for op in net.op if not core.IsOperator(op.type))
    return ", ".join(f"{op_type} ({count})" for op_type, count in sorted(counts.items()))


def check_runnable(*nets: NetDef) -> None:
    if lacking := lacking_operators(*nets):
        raise ValueError(f"axfold lacks these operators: {lacking}")
