# Fitted minimax value iteration by self-play. One value network plays both sides, by search.
method: value_iteration
