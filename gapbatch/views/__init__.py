"""Things to look at: text, charts and pages."""
