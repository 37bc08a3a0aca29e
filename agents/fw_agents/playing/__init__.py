"""Games for people: reading, playing and replaying them, in a terminal or behind the page."""
