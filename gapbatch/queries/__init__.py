"""Questions asked of a result's tables."""
