"""Frozen, content-hashed trading calendars."""
