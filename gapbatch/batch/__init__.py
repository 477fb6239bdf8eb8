"""The batch: read, plan, map the pipeline, summarise and gate, for `diagnose` and `run` alike."""
