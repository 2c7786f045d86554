"""`axfold run`."""

from argparse import Namespace

from axfold._atomic import replacing
from axfold.cli._files import check_blob_names, read_array, read_net, write_blobs
from axfold.cli._nets import check_inputs, check_runnable, written_blobs
from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python.workspace import Workspace


def run(options: Namespace) -> None:
    net = read_net(options.net)
    init = read_net(options.init) if options.init else NetDef()
    check_runnable(init, net)
    check_inputs(net, [name for name, _ in options.input])
    inputs = {name: read_array(path) for name, path in options.input}
    outputs = options.fetch or net.external_output or written_blobs(net)
    available = {*inputs, *written_blobs(init), *written_blobs(net)}
    for name in outputs:
        if name not in available:
            raise ValueError(f"cannot save blob {name!r}: no operator or --input produces it")
    check_blob_names(outputs)

    with replacing(options.output) as file:
        workspace = Workspace()
        workspace.run(init)
        for name, array in inputs.items():
            workspace.feed_blob(name, array)
        created = workspace.create_net(net)
        for _ in range(options.iterations):
            created.run()
        write_blobs(file, workspace, outputs)
