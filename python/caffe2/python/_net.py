"""The builder of nets."""

from __future__ import annotations

import copy
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python._blob_index import BlobIndex
from caffe2.python._constants import fill_for
from caffe2.python._definitions import NetLike, as_net_def
from caffe2.python._gradients import IR, GradientMap, Seeds
from caffe2.python._operators import (
    BlobName,
    BlobNames,
    BlobReference,
    CreateOperator,
    ScopedName,
    check_operator_attribute,
    name_of,
    references,
)


class _UniqueNames:
    """Gives out `base`, then `base` with a counted suffix, and never one name twice."""

    def __init__(self, suffix: str, first: int) -> None:
        self._suffix, self._first = suffix, first
        self._given: dict[str, object] = {}
        self._counts: Counter[str] = Counter()

    def take(self, base: str, in_use: Callable[[str], bool] = lambda name: False) -> str:
        # `setdefault` is atomic, so threads need no lock, which a forked child could inherit held.
        name, claim = base, object()
        while in_use(name) or self._given.setdefault(name, claim) is not claim:
            name = f"{base}{self._suffix}{self._first + self._counts[base]}"
            self._counts[base] += 1
        return name


_net_names = _UniqueNames("_", 1)


class Net:
    """A `NetDef` under construction. Each operator is a method: `net.ReduceSum(x, "y")`."""

    def __init__(self, name_or_proto: str | NetDef) -> None:
        if isinstance(name_or_proto, str):
            self._net = NetDef(name=name_or_proto)
        else:
            self._net = copy.deepcopy(as_net_def(name_or_proto))
        self._net.name = _net_names.take(self._net.name or "net")
        self._index = BlobIndex(self._net)
        self._is_lent = False
        self._blob_names = _UniqueNames("_auto_", 0)
        self._output_names: dict[tuple[str, str], _UniqueNames] = {}
        self._unnamed_count = 0

    def __str__(self) -> str:
        return self.Name()

    def Name(self) -> str:
        return self._net.name

    def Proto(self) -> NetDef:
        """The live message, which the caller may edit."""
        self._index, self._is_lent = BlobIndex(self._net), True
        return self._net

    def _current_index(self) -> BlobIndex:
        """Sees even the edits of a caller who has kept the message."""
        return BlobIndex(self._net) if self._is_lent else self._index

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        check_operator_attribute(op_type)
        return functools.partial(self._add_operator, op_type)

    def _add_operator(
        self,
        op_type: str,
        /,
        inputs: BlobNames,
        outputs: BlobNames | int | None = None,
        **kwargs: Any,
    ) -> BlobReference | tuple[BlobReference, ...] | None:
        if outputs is None:
            outputs = self.NextName(op_type)
        elif isinstance(outputs, int):
            outputs = [self.NextName(op_type, index) for index in range(outputs)]
        op = CreateOperator(op_type, inputs, outputs, **kwargs)
        self._declare(op.input)
        self._net.op.append(op)
        results = tuple(BlobReference(name, self) for name in op.output)
        return results[0] if len(results) == 1 else results or None

    def _declare(self, inputs: Iterable[str]) -> None:
        for name in inputs:
            if not self._index.defines(name):
                self._net.external_input.append(name)

    def BlobIsDefined(self, b: BlobName) -> bool:
        return self._index.defines(name_of(b))

    def UsesBlob(self, b: BlobName) -> bool:
        name, index = name_of(b), self._current_index()
        return name in index.declared or name in index.read

    def GetBlobRef(self, name: BlobName) -> BlobReference:
        if not self.BlobIsDefined(name):
            raise KeyError(f"net {self.Name()!r} does not define blob {name_of(name)!r}")
        return BlobReference(name, self)

    def NextBlob(self, prefix: str = "unnamed") -> BlobReference:
        return BlobReference(self._blob_names.take(name_of(prefix), self.BlobIsDefined), self)

    def NextScopedBlob(self, prefix: str = "unnamed") -> BlobReference:
        return self.NextBlob(ScopedName(prefix))

    def NextName(self, prefix: str | None = None, output_id: int | None = None) -> str:
        """A name that is still free once the name scope is put before it."""
        if not prefix:
            self._unnamed_count += 1
            return f"{self.Name()}_blob_{self._unnamed_count - 1}"
        scope, ending = ScopedName(""), "" if output_id is None else f":{output_id}"
        names = self._output_names.setdefault((scope, ending), _UniqueNames("_", 2))
        stem = names.take(
            f"{self.Name()}/{prefix}", lambda name: self._index.defines(scope + name + ending)
        )
        return stem + ending

    def AddExternalInput(self, *inputs: BlobName) -> BlobReference | list[BlobReference]:
        declared = self.AddExternalInputs(*inputs)
        return declared[0] if len(declared) == 1 else declared

    def AddExternalInputs(self, *inputs: BlobName) -> list[BlobReference]:
        names = [name_of(blob) for blob in inputs]
        for name, count in Counter(names).items():
            if count > 1 or (name in self._index.declared and name in self._net.external_input):
                raise AssertionError(f"net {self.Name()!r} has external input {name!r} already")
        self._net.external_input.extend(names)
        return [BlobReference(name, self) for name in names]

    def AddExternalOutput(self, *outputs: BlobReference) -> None:
        for blob in outputs:
            if not (isinstance(blob, BlobReference) and self.BlobIsDefined(blob)):
                raise AssertionError(
                    f"external output {blob!r} is not a BlobReference that net {self.Name()!r} "
                    "produces or declares"
                )
        self._net.external_output.extend(map(str, outputs))

    AddExternalOutputs = AddExternalOutput

    @property
    def external_inputs(self) -> list[BlobReference]:
        return [BlobReference(name, self) for name in self._net.external_input]

    @property
    def external_outputs(self) -> list[BlobReference]:
        return [BlobReference(name, self) for name in self._net.external_output]

    def Clone(self, name: str, blob_remap: Mapping[Any, BlobName] | None = None) -> Net:
        renames = {name_of(old): name_of(new) for old, new in (blob_remap or {}).items()}
        net = copy.deepcopy(self._net)
        net.name = name
        lists = [net.external_input, net.external_output]
        lists += [names for op in net.op for names in (op.input, op.output, op.control_input)]
        for names in lists:
            names[:] = [renames.get(blob, blob) for blob in names]
        return Net(net)

    def AppendNet(self, other: NetLike) -> Net:
        net = copy.deepcopy(as_net_def(other))  # it may be this very net
        self._declare(net.external_input)
        self._net.op.extend(net.op)
        listed = self._current_index().exported
        self._net.external_output.extend([b for b in net.external_output if b not in listed])
        return self

    def Const(
        self, array: ArrayLike, blob_out: BlobName | None = None, dtype: DTypeLike | None = None
    ) -> BlobReference:
        """Add an operator that makes this array: as int32, as int64, or else as float32."""
        fill, values = fill_for(array, dtype)
        [output] = references(self.NextName(fill) if blob_out is None else blob_out)
        self._add_operator(fill, [], output, shape=values.shape, values=values)
        return BlobReference(output, self)

    def AddGradientOperators(self, ys: Seeds, skip: int = 0) -> GradientMap:
        """Append the backward pass of `op[skip:]`, and return each blob's gradient."""
        operators, gradients = IR(self._net.op[skip:]).GetBackwardPass(ys)
        self._net.op.extend(operators)
        return gradients
