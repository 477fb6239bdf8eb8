"""The ladder: its rungs, and one decision state walked down them."""
