"""A comparison for people: notes, a terminal table and an HTML page."""
