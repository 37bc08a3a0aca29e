"""Results for people to read: in the terminal, or as one HTML file."""
