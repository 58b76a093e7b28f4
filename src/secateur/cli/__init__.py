"""Arguments in, one library call, a table or JSON out."""

import gc
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

import secateur
from secateur.cli.arguments import parser
from secateur.cli.interrupts import ending_on_interrupt
from secateur.errors import SecateurError
from secateur.shown import view_of

_OBJECTS_BETWEEN_COLLECTIONS = 300_000
_PIPE_CLOSED = 141  # As a shell reports SIGPIPE.


def program() -> int:
    """`main`, for a process of its own."""
    # Imports and parsing make many objects that last. Looking them over for cycles again and again,
    # and once more at exit, would take a fifth of a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with ending_on_interrupt():
        status = main()
    if "ale_py" not in sys.modules:  # It would report each emulator that is left as a leak.
        gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    command, as_json = options.pop("command"), options.pop("json", False)
    try:
        with redirect_stdout(sys.stderr):  # The user's own code may print.
            result = getattr(secateur, command)(**options)
        if as_json:
            print(json.dumps(result.to_dict(), indent=2), flush=True)
        else:
            from secateur.report.blocks import as_text

            print(as_text(view_of(result).blocks(result)), flush=True)
    except SecateurError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt as interrupt:
        if "resume" in options and not hasattr(interrupt, "__notes__"):
            interrupt.add_note(f"The same command continues from {options['resume']}.")
        raise
    except BrokenPipeError:  # Python flushes once more at exit, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return int(type(result).__name__ == "CheckResult" and not result.holds)
