"""The pipeline: one pure function from a plan and a partition to tables."""
