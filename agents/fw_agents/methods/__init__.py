"""Our training methods. Each is a `Learner`, written as a user's would be."""
