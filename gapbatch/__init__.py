"""Which market-data bars are missing, why, and what is worth fetching again."""

from gapbatch.decision import Diagnosis, classify_gap, diagnose_gap
from gapbatch.errors import InputError
from gapbatch.ladder import LADDER, ladder_columns

__all__ = ["LADDER", "Diagnosis", "InputError", "classify_gap", "diagnose_gap", "ladder_columns"]
