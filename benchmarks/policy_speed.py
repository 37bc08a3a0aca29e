"""Moves a second of the shipped agents, beside `lookahead`."""

import fw_agents
import fw_env
from measuring import isolated, markdown, per_second

SPECS = ("expert", "master", "grandmaster", "champion", "lookahead")
GAMES = 1024


def moves_per_second(spec: str, games: int) -> float:
    """Over the positions of its own games against itself, after random openings."""
    policy, starts = fw_agents.load(spec), fw_env.StateArray.initial(games, opening_moves=6)

    def play() -> int:
        states, moves = starts, 0
        while len(states := states[~states.is_over]):
            moves += len(states)
            states = states.play(policy(states.observations(), states.masks()))
        return moves

    return per_second(play)


def main() -> None:
    rows = [
        [spec, *(f"{isolated(moves_per_second, spec, n)[0]:,.0f}" for n in (1, GAMES))]
        for spec in SPECS
    ]
    print(markdown(["moves a second, one core", "one game", f"{GAMES:,} games"], rows))


if __name__ == "__main__":
    main()
