"""Which market-data bars are missing, why, and what is worth fetching again."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gapbatch.calendars.commands import (
        calendar_days,
        diff_calendars,
        freeze_calendar,
        list_calendars,
        load_calendar,
    )
    from gapbatch.classification import classify
    from gapbatch.config import write_config
    from gapbatch.decision import Diagnosis, classify_gap, diagnose_gap
    from gapbatch.demonstration import demo_closure, demo_day
    from gapbatch.diagnosis import diagnose
    from gapbatch.errors import InputError
    from gapbatch.ladder import LADDER, ladder_columns
    from gapbatch.nightly.fetching import Request
    from gapbatch.nightly.running import run
    from gapbatch.nightly.store import Store
    from gapbatch.opening import open, open_store
    from gapbatch.result import Result
    from gapbatch.views.lab import write_lab

# Imported on first use, so that `gapbatch --help` starts quickly.
_HOMES = {
    "calendars.commands": (
        "calendar_days",
        "diff_calendars",
        "freeze_calendar",
        "list_calendars",
        "load_calendar",
    ),
    "classification": ("classify",),
    "config": ("write_config",),
    "decision": ("Diagnosis", "classify_gap", "diagnose_gap"),
    "demonstration": ("demo_closure", "demo_day"),
    "diagnosis": ("diagnose",),
    "errors": ("InputError",),
    "ladder": ("LADDER", "ladder_columns"),
    "nightly.fetching": ("Request",),
    "nightly.running": ("run",),
    "nightly.store": ("Store",),
    "opening": ("open", "open_store"),
    "result": ("Result",),
    "views.lab": ("write_lab",),
}

__all__ = [
    "LADDER",
    "Diagnosis",
    "InputError",
    "Request",
    "Result",
    "Store",
    "calendar_days",
    "classify",
    "classify_gap",
    "demo_closure",
    "demo_day",
    "diagnose",
    "diagnose_gap",
    "diff_calendars",
    "freeze_calendar",
    "ladder_columns",
    "list_calendars",
    "load_calendar",
    "open",
    "open_store",
    "run",
    "write_config",
    "write_lab",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"gapbatch.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'gapbatch' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
