"""The public functions, `Result` and `Store`."""
