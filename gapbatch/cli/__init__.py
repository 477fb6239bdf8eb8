"""The command line: each command parses, calls the library and prints."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from gapbatch.cli import calendar, gaps, nightly, results
from gapbatch.cli.output import print_error
from gapbatch.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(results.app)
app.add_typer(nightly.app)
app.add_typer(gaps.app, name="gaps")
app.add_typer(calendar.app, name="calendar")


def _show_version(asked: bool) -> None:
    if asked:
        print(version("gapbatch"))
        raise typer.Exit


@app.callback()
def _gapbatch(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Which market-data bars are missing, why, and what is worth fetching again."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="gapbatch")
    except InputError as error:
        print_error(str(error))
        sys.exit(2)
    except OSError as error:
        print_error(
            f"{error.filename or 'gapbatch'}: {error.strerror or error}.\nFix: check the path, its permissions and the free space."
        )
        sys.exit(2)
