"""Pictures of a position. One scene serves every format but plain text."""
