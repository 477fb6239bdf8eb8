"""Recovery: claiming gaps, calling a fetcher, and recording each attempt."""
