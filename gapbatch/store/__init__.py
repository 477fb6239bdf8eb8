"""Writing and reading results: in memory, in an --out folder, or in a versioned store."""
