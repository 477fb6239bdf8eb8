"""The command line: each command parses, calls the library and prints."""

import sys

from gapbatch.cli.process import own_process
from gapbatch.core.errors import InputError


def script() -> None:
    """The entry point of a process that runs nothing else."""
    with own_process():
        main()


def main() -> None:
    # Imported here, since libraries read the process's settings as they load.
    from gapbatch.cli.app import app
    from gapbatch.cli.output import print_error

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="gapbatch")
    except InputError as error:
        print_error(error)
        sys.exit(2)
    except OSError as error:
        problem = f"{error.filename or 'gapbatch'}: {error.strerror or error}."
        print_error(InputError(problem, "check the path, its permissions and the free space."))
        sys.exit(2)
