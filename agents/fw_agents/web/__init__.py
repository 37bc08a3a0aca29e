"""The local page for playing and analysing. Its JSON routes are internal."""
