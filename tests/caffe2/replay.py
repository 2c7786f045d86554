"""Replay operator cases through the public caffe2.python API.

Usage: python replay.py CASES.jsonl

Each line is one JSON object. A tensor is {"dtype", "shape", "values"} with the
values flat in C order; "nan", "inf" and "-inf" are written as strings.

  id, op, args  args are CreateOperator keywords: 1 and 1.0 are different.
  inputs        fed as in0, in1, ...
  outputs       expected in out0, out1, ...; dtype and shape must match too.
  in_place      index of the input whose name output 0 takes.
  exact         the outputs must be equal, not only close.
  infer         InferShapesAndTypes must predict every output.
  grad          "ops": the [type, inputs, outputs] the gradient maker must give;
                "outputs": gradients fed as <output>_grad (null: none);
                "inputs": expected gradient of each input (null: it has none).
                A tensor that also has "indices" is the values of a GradientSlice,
                whose indices must be the blob of that name.
  error         running must raise RuntimeError; num_outputs defaults to 1.
  source        "formula" marks cases computed from the definition, because the
                reference Caffe2 lacks the operator. They alone are skipped
                where the operator is not registered.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from caffe2.python import core, workspace

TOLERANCE = {"float32": 1e-4, "float64": 1e-10}  # both absolute and relative
DATA_TYPE = {
    "float32": 1, "int32": 2, "bool": 5, "uint8": 6, "int8": 7,
    "uint16": 8, "int16": 9, "int64": 10, "float16": 12, "float64": 13,
}  # fmt: skip


def decode(tensor: dict[str, Any]) -> np.ndarray:
    values = [float(v) if isinstance(v, str) else v for v in tensor["values"]]
    return np.array(values, dtype=tensor["dtype"]).reshape(tensor["shape"])


def compare(blob: str, tensor: dict[str, Any], exact: bool = False) -> Iterator[str]:
    got, want = workspace.FetchBlob(blob), decode(tensor)
    if not isinstance(got, np.ndarray):
        yield f"{blob} is not a tensor"
    elif (got.dtype, got.shape) != (want.dtype, want.shape):
        yield f"{blob} is {got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
    else:
        if want.dtype.kind == "f":
            tol = 0.0 if exact else TOLERANCE.get(want.dtype.name, 0.0)
            same = np.isclose(got, want, rtol=tol, atol=tol, equal_nan=True)
        else:
            same = got == want
        for i in np.flatnonzero(np.logical_not(same))[:1]:
            yield f"{blob}.flat[{i}] is {got.flat[i]}, expected {want.flat[i]}"


def check_inference(op: Any, outputs: list[dict[str, Any]]) -> Iterator[str]:
    net = core.Net("replay")
    net.Proto().op.extend([op])
    shapes, types = workspace.InferShapesAndTypes([net])
    for name, tensor in zip(op.output, outputs, strict=False):
        got = (shapes.get(name), types.get(name))
        want = (tensor["shape"], DATA_TYPE[tensor["dtype"]])
        if got != want:
            yield f"{name} inferred as {got}, expected {want}"


def check_gradient(op: Any, grad: dict[str, Any]) -> Iterator[str]:
    fed = [t and f"{name}_grad" for name, t in zip(op.output, grad["outputs"], strict=False)]
    for name, tensor in zip(fed, grad["outputs"], strict=False):
        if tensor:
            workspace.FeedBlob(name, decode(tensor))
    ops, blobs = core.GradientRegistry.GetGradientForOp(op, fed)
    made = [[g.type, list(g.input), list(g.output)] for g in ops]
    if made != grad["ops"]:
        yield f"gradient operators are {made}, expected {grad['ops']}"
    workspace.RunOperatorsOnce(ops)
    if [b is None for b in blobs] != [t is None for t in grad["inputs"]]:
        yield f"the wrong inputs have gradients: {blobs}"
        return
    for blob, tensor in zip(blobs, grad["inputs"], strict=False):
        if tensor and "indices" in tensor:
            if isinstance(blob, core.GradientSlice) and str(blob.indices) == tensor["indices"]:
                yield from compare(str(blob.values), tensor)
            else:
                yield f"{blob} is not a GradientSlice indexed by {tensor['indices']}"
        elif tensor:
            yield from compare(str(blob), tensor)


def check(case: dict[str, Any]) -> Iterator[str]:
    """Yield one message for each way in which the case does not hold."""
    if not core.IsOperator(case["op"]):
        yield "operator is not registered"
        return
    workspace.ResetWorkspace()
    count = case.get("num_outputs", 1) if case.get("error") else len(case["outputs"])
    inputs = [f"in{i}" for i in range(len(case["inputs"]))]
    outputs = [f"out{i}" for i in range(count)]
    if "in_place" in case:
        outputs[0] = inputs[case["in_place"]]
    for name, tensor in zip(inputs, case["inputs"], strict=False):
        workspace.FeedBlob(name, decode(tensor))
    op = core.CreateOperator(case["op"], inputs, outputs, **case["args"])

    if case.get("error"):
        try:
            workspace.RunOperatorOnce(op)
        except RuntimeError:
            return
        yield "ran, but should have raised RuntimeError"
        return

    if case.get("infer"):
        yield from check_inference(op, case["outputs"])
    workspace.RunOperatorOnce(op)
    for name, tensor in zip(outputs, case["outputs"], strict=False):
        yield from compare(name, tensor, case.get("exact", False))
    if "grad" in case:
        yield from check_gradient(op, case["grad"])
    for name, tensor in zip(inputs, case["inputs"], strict=False):
        if name not in outputs:  # nothing may write to an input
            yield from compare(name, tensor, exact=True)


def main(argv: list[str]) -> int:
    if len(argv) != 2:
        print("usage: python replay.py CASES.jsonl", file=sys.stderr)
        return 2
    with open(argv[1], encoding="utf-8") as lines:
        cases = [json.loads(line) for line in lines if line.strip()]
    passed = failed = skipped = 0
    for case in cases:
        if case.get("source") == "formula" and not core.IsOperator(case["op"]):
            skipped += 1
            continue
        try:
            problems = list(check(case))
        except Exception as error:  # one broken case must not hide the rest
            problems = [f"raised {error!r:.200}"]
        for problem in problems:
            print(f"FAIL {case['id']}: {problem}")
        failed += bool(problems)
        passed += not problems
    if skipped:
        print(f"{skipped} formula cases skipped: their operator is not registered")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv))
