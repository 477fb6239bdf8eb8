"""The nightly job: what changed since the last run, folded into the store."""
