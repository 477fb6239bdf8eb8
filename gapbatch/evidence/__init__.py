"""Evidence: reading each source into one table, and what that table says of each slot."""
