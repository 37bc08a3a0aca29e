# Each side against perfect play that makes a random move one time in twenty. Uses the oracle.
opponent: "perfect:error_rate=0.05"
