"""Answers about the blobs of a growing net, without reading it all for each question."""

from caffe2.proto.caffe2_pb2 import NetDef


class _Names:
    """Those in a field of the net, or of each item there. An item is read once, when needed."""

    def __init__(self, net: NetDef, field: str, inner_field: str | None = None) -> None:
        self._net, self._field, self._inner_field = net, field, inner_field
        self._names: set[str] = set()
        self._count = 0

    def __contains__(self, name: str) -> bool:
        items = getattr(self._net, self._field)
        for item in items[self._count :]:
            self._names.update(getattr(item, self._inner_field) if self._inner_field else [item])
        self._count = len(items)
        return name in self._names


class BlobIndex:
    def __init__(self, net: NetDef) -> None:
        self.declared = _Names(net, "external_input")
        self.exported = _Names(net, "external_output")
        self.read = _Names(net, "op", "input")
        self.produced = _Names(net, "op", "output")

    def defines(self, name: str) -> bool:
        return name in self.declared or name in self.produced
