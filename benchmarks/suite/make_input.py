"""Fill a folder with one input: python -m benchmarks.suite.make_input FOLDER NAME SCALE

What it holds is written beside the folder, to NAME.txt.
"""

import sys
from pathlib import Path

from benchmarks.suite import bar_files, evidence_files

if __name__ == "__main__":
    folder, name, scale = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    make = getattr(bar_files, name, None) or getattr(evidence_files, name)
    folder.with_name(f"{name}.txt").write_text(make(folder, scale))
