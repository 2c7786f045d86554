"""The command line's grammar, and its one way of failing."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from axfold.cli import _equalize, _info, _inspect, _reference, _run
from axfold.cli._signals import Stopped, stopping_on_signals
from axfold.cli._text import printable

_LONGEST_ERROR = 600  # a parser's message can quote a whole file


class _StoreOnce(argparse.Action):
    """In place of argparse's default action, which drops all but the last value in silence."""

    _is_given = False

    def __call__(self, _: object, options: object, value: object, __: object = None) -> None:
        if self._is_given:
            raise argparse.ArgumentError(self, "given twice; expected once")
        self._is_given = True
        setattr(options, self.dest, value)


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _add_list(parser: argparse.ArgumentParser, flag: str, metavar: str, description: str) -> None:
    kind = _assignment if "=" in metavar else str
    parser.add_argument(
        flag, metavar=metavar, type=kind, nargs="+", action="extend", default=[], help=description
    )


def _add_net(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s NET [options]"  # NET goes first, or an option's list would take it
    parser.add_argument("net", metavar="NET", type=Path, help="a Caffe2 NetDef, binary or text")
    parser.add_argument("--init", metavar="NET", type=Path, help="the net that makes its weights")
    _add_list(parser, "--input", "NAME=FILE.npy", "a blob's value; it replaces the init net's")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="axfold", description="Run and inspect Caffe2 nets, and equalize models for int8."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, description: str, handler: object) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=description, description=description)
        command.register("action", None, _StoreOnce)
        command.set_defaults(handler=handler)
        return command

    run = add_command("run", "run a net, and save its outputs", _run.run)
    _add_net(run)
    run.add_argument(
        "--output", metavar="OUT.npz", type=Path, required=True, help="where to save (required)"
    )
    _add_list(run, "--fetch", "BLOB", "what to save (default: the external outputs, or else all)")
    run.add_argument(
        "--iterations", metavar="N", type=_positive, default=1, help="runs of NET (default: 1)"
    )

    inspect = add_command(
        "inspect", "list a net's operators, their shapes, and those axfold lacks", _inspect.inspect
    )
    _add_net(inspect)
    _add_list(inspect, "--shape", "NAME=2,3[:DTYPE]", "a blob's shape (default dtype: float32)")
    inspect.add_argument("--graph", metavar="OUT.dot", type=Path, help="draw NET, for Graphviz")
    inspect.add_argument(
        "--weights", metavar="OUT.npz", type=Path, help="save what --init, or else NET, makes"
    )

    ops = add_command("ops", "list the operators, or describe one", _reference.ops)
    ops.add_argument("name", metavar="NAME", nargs="?", help="an operator, such as ReduceSum")
    ops.add_argument("--markdown", action="store_true", help="print the reference as Markdown")

    _equalize.add_arguments(
        add_command("equalize", "equalize a language model for int8", _equalize.equalize)
    )

    add_command("info", "show the version, CPU target, threads and GPUs", _info.info)
    return parser


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A failure prints one line."""
    options = _parser().parse_args(argv)
    try:
        with stopping_on_signals():
            options.handler(options)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough; keep the flush at exit quiet too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (MemoryError, OSError, RuntimeError, ValueError) as error:
        message = _explain(error)
        if len(message) > _LONGEST_ERROR:
            message = f"{message[: _LONGEST_ERROR // 2]} ... {message[-_LONGEST_ERROR // 2 :]}"
        print(f"axfold: {printable(message)}", file=sys.stderr)
        return 1
    except Stopped as stop:
        return stop.exit_status
    return 0
