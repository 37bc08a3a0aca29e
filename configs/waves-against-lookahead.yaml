# One side against a named opponent.
side: waves
opponent: lookahead
