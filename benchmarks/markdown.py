"""A Markdown table, printed a row at a time."""


def print_header(words: list[str], numbers: list[str]) -> None:
    """Columns of words, and then columns of numbers, which are aligned to the right."""
    print_row(*words, *numbers)
    print("|" + "---|" * len(words) + "--:|" * len(numbers), flush=True)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
