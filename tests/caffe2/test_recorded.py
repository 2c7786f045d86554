"""Answers recorded from Caffe2 itself."""

import json
from pathlib import Path

import numpy as np
import pytest
import replay
from google.protobuf import text_format

from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python import core, workspace


def cases_in(name):
    lines = (Path(__file__).parent / "recorded" / name).read_text().splitlines()
    return [json.loads(line) for line in lines]


CASES, FAMILY = cases_in("cases.jsonl"), cases_in("family.jsonl")


def test_no_case_is_missing():
    assert (len(CASES), len(FAMILY)) == (408, 251)


@pytest.mark.parametrize("case", CASES + FAMILY, ids=lambda case: case["id"])
def test_case(case):
    assert list(replay.check(case)) == []


@pytest.fixture(params=["pb", "pbtxt"])
def load(request, nets):
    def load_net(name):
        data = (nets / f"{name}.{request.param}").read_bytes()
        return (
            NetDef.FromString(data) if request.param == "pb" else text_format.Parse(data, NetDef())
        )

    return load_net


def recorded(path, prefix):
    with np.load(path) as arrays:
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def feed(path):
    for name, value in recorded(path, "in.").items():
        workspace.FeedBlob(name, value)


def assert_results(path, fetch=workspace.FetchBlob):
    for name, expected in recorded(path, "out.").items():
        assert (fetch(name).dtype, fetch(name).shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(fetch(name), expected, rtol=1e-4, atol=1e-4)


def test_axes(nets, load):
    feed(nets / "axes.npz")
    workspace.RunNetOnce(load("axes"))
    assert_results(nets / "axes.npz")


def test_classify(nets, load):
    predictor = workspace.Predictor(load("classify_init"), load("classify").SerializeToString())
    score, label = predictor.run([recorded(nets / "classify.npz", "in.")["x"]])
    assert_results(nets / "classify.npz", {"score": score, "label": label}.get)


def test_branches(nets, load):
    net = core.Net(load("branches"))
    net.AddGradientOperators(["loss"])
    assert net.Proto().op[:] == load("branches_grad").op[:]
    feed(nets / "branches.npz")
    workspace.RunNetOnce(net)
    assert_results(nets / "branches.npz")


def test_train(nets, load):
    feed(nets / "train.npz")
    workspace.RunNetOnce(load("train_init"))
    workspace.CreateNet(load("train"))
    workspace.RunNet("train", 20)
    assert_results(nets / "train.npz")


def test_nets_are_written_as_caffe2_wrote_them(nets, load):
    for path in nets.glob("*.pb"):
        assert load(path.stem).SerializeToString() == path.read_bytes()


@pytest.mark.parametrize("name", ["weights", "counts"])
def test_blobs_are_read_and_written_as_caffe2_does(nets, name):
    data = (nets / f"{name}.blob").read_bytes()
    workspace.DeserializeBlob(name, data)
    expected = recorded(nets / "blobs.npz", "")[name]
    np.testing.assert_array_equal(workspace.FetchBlob(name), expected, strict=True)
    assert workspace.SerializeBlob(name) == data
