"""Sources: anything stored, as chunks of named columns with a version."""
