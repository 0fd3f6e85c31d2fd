"""The command line. Nothing heavy is imported until a job starts, so help and usage errors are instant."""

import gc
import json
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress

from hoggfit.cli.arguments import Parser, add_options, attach_values, read_values
from hoggfit.cli.commands import COMMANDS
from hoggfit.errors import InputError
from hoggfit.jobs.options import build
from hoggfit.jobs.outcome import is_held
from hoggfit.jobs.process import Terminated, collect_garbage_rarely, signals_interrupt
from hoggfit.jobs.terminal import printable
from hoggfit.tracking.runs import end_run
from hoggfit.tracking.store import StoreError, quieten, store_errors
from hoggfit.version import __version__

DONE, FAULT, BAD_INPUT, NONE_PASSED, HELD = range(5)
_GRACE_SECONDS = 25  # under the 30 that schedulers commonly allow between SIGTERM and SIGKILL


def main(words: Sequence[str] | None = None) -> int:
    collect_garbage_rarely()
    quieten()
    try:
        with signals_interrupt(_GRACE_SECONDS), _progress_on_stderr():
            return _run(words)
    except InputError as error:
        return _fail(error, f"error: {error}", BAD_INPUT)
    except OSError as error:
        return _fail(error, f"error: {error}", FAULT)
    except KeyboardInterrupt as error:
        return _fail(
            error, "interrupted", 128 + (error.number if isinstance(error, Terminated) else signal.SIGINT)
        )
    finally:
        gc.freeze()  # or the interpreter searches every object once more at exit


def _run(words: Sequence[str] | None) -> int:
    given = vars(_parser().parse_args(attach_values(sys.argv[1:] if words is None else words)))
    command = COMMANDS[given.pop("command")]
    values = read_values(given, command.kinds)
    *chosen, output = build(command.kinds, values)
    launcher = os.environ.get("MLFLOW_RUN_ID") or None
    try:
        with redirect_stdout(sys.stderr):
            summary = command.job(*chosen, launcher=launcher)
    except KeyboardInterrupt:
        if launcher:  # SIGTERM ends `mlflow run` before it can end the run that it made
            with suppress(StoreError), store_errors():
                end_run(launcher, "KILLED")
        raise
    text = json.dumps(summary, indent=1, allow_nan=False) if output.json else command.show(summary)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), flush=True)
    return NONE_PASSED if summary.get("best", True) is None else HELD if is_held(summary) else DONE


def _parser() -> Parser:
    parser = Parser(
        prog="hoggfit", description="Bayesian regression for people who must defend their numbers."
    )
    parser.add_argument("--version", action="version", version=f"hoggfit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(name, help=command.help, description=command.help)
        add_options(subparser, command.kinds)
        subparser.usage = "%(prog)s " + "FOLDER " * (name == "log") + "[options]"
        if name == "train":
            subparser.add_argument(
                "--config", help="a TOML file of these options; the command's own override it"
            )
    return parser


class _Progress(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(("notice: " if record.levelno >= logging.WARNING else "") + record.getMessage())


@contextmanager
def _progress_on_stderr() -> Iterator[None]:
    log, handler = logging.getLogger("hoggfit"), logging.StreamHandler()
    handler.setFormatter(_Progress())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _fail(error: BaseException, message: str, status: int) -> int:
    with suppress(OSError):  # after SIGHUP the terminal is gone
        print(printable("\n".join([message, *getattr(error, "__notes__", [])])), file=sys.stderr)
    return status
