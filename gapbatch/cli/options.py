"""Options generated from the settings model, and the ones that commands share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from gapbatch.core.settings import Settings

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
ConfigFile = Annotated[
    str, typer.Option("--config", metavar="FILE", help="The jobs and their store.")
]
StorePath = Annotated[str | None, typer.Argument(metavar="[STORE]", help="In place of --config.")]
JobName = Annotated[str | None, typer.Option("--job", metavar="NAME", help="Only this job.")]
AsOf = Annotated[
    str | None, typer.Option("--as-of", metavar="INSTANT", help="The clock. Default: now.")
]


def _parameter(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    about = Settings.about(name)
    repeatable = isinstance(field.default, tuple | dict)
    kind = bool if field.annotation is bool else list[str] | None if repeatable else str | None
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        metavar=about["metavar"] or None,
        help=field.description,
        rich_help_panel=about["panel"],
    )
    default = False if kind is bool else None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def with_settings(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command's `**settings` one option for each named setting, or for all that it lacks."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        taken = {parameter.name for parameter in own}
        added = [_parameter(name) for name in names or Settings.model_fields if name not in taken]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
        return command

    return decorate
