"""Finding users' files and reading them as tables, whatever the table is about."""
