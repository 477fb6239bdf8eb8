"""Benchmarks, run from the repository's root. README.md in this folder says which does what."""
