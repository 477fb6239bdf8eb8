"""Where the bundled datasets are."""

from pathlib import Path


def dataset(name: str) -> Path:
    """A bundled file. A wheel holds `datasets/` in the package, a checkout beside it."""
    package = Path(__file__).parents[1]
    return (package if (package / "datasets").is_dir() else package.parent) / "datasets" / name
