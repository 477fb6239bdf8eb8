"""Options generated from the settings model, and the ones that commands share."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from gapbatch.core.fields import Model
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


def _parameter(model: type[Model], name: str, side: str, wording: str | None) -> inspect.Parameter:
    field = model.model_fields[name]
    about: Any = field.json_schema_extra
    repeatable = isinstance(field.default, tuple | dict)
    kind = bool if field.annotation is bool else list[str] | None if repeatable else str | None
    keyword = f"{side}_{name}" if side else name
    option = typer.Option(
        _flag(keyword),
        metavar=about["metavar"] or None,
        help=f"{_flag(name)}, for this side alone." if side else wording or field.description,
        rich_help_panel=f"How to read the {side} side" if side else about["panel"],
    )
    default = False if kind is bool else None
    return inspect.Parameter(
        keyword, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def _flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def options_of(
    model: type[Model], names: Iterable[str], side: str = "", **wordings: str
) -> list[inspect.Parameter]:
    """An option for each named field. With a `side`, they read as `--left-timezone` does.

    `wordings` replace the help of some fields.
    """
    return [_parameter(model, name, side, wordings.get(name)) for name in names]


def with_options(*options: inspect.Parameter) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command's `**settings` those of these options that it lacks."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        taken = {parameter.name for parameter in own}
        added = [option for option in options if option.name not in taken]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
        return command

    return decorate


def with_settings(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command's `**settings` one option for each named setting, or for all that it lacks."""
    return with_options(*options_of(Settings, names or Settings.model_fields))
