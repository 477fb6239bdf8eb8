"""Where generated inputs are kept, so that each is made once."""

import os
import shutil
import sys
from pathlib import Path

from benchmarks.measure import measure

ROOT = Path(__file__).resolve().parents[1]


def bench_folder() -> Path:
    return Path(os.environ.get("BENCH_DIR") or ROOT / ".bench").resolve()


def generate(folder: Path, module: str, *arguments: object) -> Path:
    """Fill a folder with `python -m MODULE FOLDER ARGUMENTS`, unless it is there already."""
    if not folder.exists():
        # An interrupted run leaves a draft, which is never taken for a whole input.
        draft = folder.with_name(f"{folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        measure([sys.executable, "-m", module, draft, *arguments], ROOT)
        draft.rename(folder)
    return folder
