"""The loop that runs any learner, with its opponents, checkpoints, callbacks and logs."""
