"""Reading bars, reference bars and trades, and collapsing them to runs of stamps."""
