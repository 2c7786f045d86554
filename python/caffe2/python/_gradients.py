"""The runtime's gradient makers and backward pass, on protobuf messages."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

from axfold._native import runtime
from caffe2.proto.caffe2_pb2 import OperatorDef
from caffe2.python import scope
from caffe2.python._definitions import native_operator
from caffe2.python._operators import BlobName, BlobReference, name_of
from caffe2.python.utils import MakeArgument


class GradientSlice(NamedTuple):
    """A sparse gradient: row i of blob `values` belongs to row `indices[i]`, and repeats add."""

    indices: BlobName
    values: BlobName


Gradient: TypeAlias = tuple[list[OperatorDef], list[str | GradientSlice | None]]
GradientMap: TypeAlias = dict[BlobReference, BlobReference | GradientSlice]
OutputGradients: TypeAlias = Sequence[BlobName | GradientSlice | None]
Seeds: TypeAlias = list[Any] | Mapping[Any, BlobName | None]
Maker = TypeVar("Maker", bound=Callable[..., Any])


def _native_names(names: Iterable[BlobName | None]) -> list[str]:
    return ["" if name is None else name_of(name) for name in names]


def _value_names(gradients: OutputGradients) -> list[str]:
    """The runtime names the values of a sparse gradient where it would name a dense one."""
    return _native_names(g.values if isinstance(g, GradientSlice) else g for g in gradients)


def _to_message(made: runtime.OperatorDef, forward: OperatorDef | None) -> OperatorDef:
    """An operator that the runtime made, with what only the forward message knows."""
    op = OperatorDef(type=made.type, name="", input=made.inputs, output=made.outputs)
    for name, value in made.arguments:
        if value is ... and forward is not None:
            op.arg.append(next(argument for argument in forward.arg if argument.name == name))
        else:
            op.arg.append(MakeArgument(name, [] if value is None else value))
    if forward is None:  # a seed
        if (device := scope.CurrentDeviceScope()) is not None:
            op.device_option.CopyFrom(device)
        return op
    if forward.HasField("device_option"):
        op.device_option.CopyFrom(forward.device_option)
    if not made.is_gradient:
        op.device_option.extra_info.append("is_auto_gen_sum_ops:1")
        return op
    op.is_gradient_op = True
    if forward.HasField("engine"):
        op.engine = forward.engine
    return op


class GradientRegistry:
    _makers: ClassVar[dict[str, Callable[..., Any]]] = {}

    @classmethod
    def RegisterGradient(cls, op_type: str) -> Callable[[Maker], Maker]:
        """Decorate `f(op, g_output) -> (operators, input gradients)` for a type that has none."""

        def register(maker: Maker) -> Maker:
            cls._makers[op_type] = maker
            return maker

        return register

    @classmethod
    def GetGradientForOp(cls, op: OperatorDef, g_output: OutputGradients) -> Gradient:
        """The gradient operators of `op`, and for each input a name, a slice or `None`."""
        if (registered := cls._registered_gradient(op, g_output)) is not None:
            return registered
        sparse = [each for each in g_output if isinstance(each, GradientSlice)]
        if sparse and op.type != "StopGradient":
            raise RuntimeError(f"{op.type} is given {sparse[0]}; expected a dense gradient")
        made, g_input, indices = runtime.gradient_of(native_operator(op), _value_names(g_output))
        return [_to_message(each, op) for each in made], [
            GradientSlice(indices[place], name) if place in indices else name or None
            for place, name in enumerate(g_input)
        ]

    @classmethod
    def GetBackwardPass(
        cls, operators: Iterable[OperatorDef], ys: Seeds
    ) -> tuple[list[OperatorDef], GradientMap]:
        return IR(operators).GetBackwardPass(ys)

    @classmethod
    def _registered_gradient(cls, op: OperatorDef, g_output: OutputGradients) -> Gradient | None:
        maker = cls._makers.get(op.type)
        if maker is None or ((schema := runtime.find_schema(op.type)) and schema.has_gradient):
            return None
        with scope.EmptyNameScope():  # the names that a maker is given are full ones
            made, g_input = maker(op, list(g_output))
        return [made] if isinstance(made, OperatorDef) else list(made or []), list(g_input)


class IR:
    """A list of operators to differentiate."""

    def __init__(self, operators: Iterable[OperatorDef]) -> None:
        self._forward = list(operators)

    def GetBackwardPass(self, ys: Seeds) -> tuple[list[OperatorDef], GradientMap]:
        """The operators that compute the gradients of `ys`, and each blob's gradient.

        `ys` lists blobs, or maps each to the name of its gradient. Without one, that is ones.
        """
        if not isinstance(ys, list | Mapping):
            raise TypeError(f"ys is a {type(ys).__name__}; expected a list or a dict of blobs")
        named = dict.fromkeys(ys) if isinstance(ys, list) else ys
        seeds = list(zip(map(name_of, named), _native_names(named.values()), strict=True))

        # A tag is an index into this list: of a forward operator, or of one from a Python maker.
        sources = list(self._forward)

        def registered_gradient(
            tag: int, g_output: list[str]
        ) -> tuple[list[runtime.OperatorDef], list[str], list[tuple[int, str]]] | None:
            names = [name or None for name in g_output]
            gradient = GradientRegistry._registered_gradient(sources[tag], names)
            if gradient is None:
                return None
            made = [native_operator(op, len(sources) + i) for i, op in enumerate(gradient[0])]
            sources.extend(gradient[0])
            indices = [
                (place, name_of(each.indices))
                for place, each in enumerate(gradient[1])
                if isinstance(each, GradientSlice)
            ]
            return made, _value_names(gradient[1]), indices

        def to_message(made: runtime.OperatorDef) -> OperatorDef:
            if made.tag < len(self._forward):
                return _to_message(made, sources[made.tag] if made.tag >= 0 else None)
            op = copy.deepcopy(sources[made.tag])
            op.input[:], op.output[:] = made.inputs, made.outputs
            return op

        forward = [native_operator(op, tag) for tag, op in enumerate(self._forward)]
        backward, names, indices = runtime.backward_pass(forward, seeds, registered_gradient)
        gradients: GradientMap = {}
        for blob, name in names.items():
            values = BlobReference(name)
            gradients[BlobReference(blob)] = (
                GradientSlice(BlobReference(indices[blob]), values) if blob in indices else values
            )
        return [to_message(made) for made in backward], gradients
