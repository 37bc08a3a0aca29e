"""Chat functions that stand in for language models. They see nothing but the messages."""

import re

from fw_env import Rules, State, solve

LETTERS = {"ebb": "e", "rising": "r", "flood": "F", "falling": "f"}


def rules_in(prompt):
    return Rules(
        cleaners=int(re.search(r"The cleaners, (\d+) in all", prompt)[1]),
        first_wave=re.search(r"sections 1, 3 and 5 are (\w+)", prompt)[1],
        barrel_target="leader" if "start: the one nearest to the rocks" in prompt else "water",
        barrel="\nBarrel: " in prompt,
        jet_ski="\nJet-ski: " in prompt,
    )


def state_in(prompt):
    side = re.match(r"You play the (\w+)", prompt)[1]
    clock = re.search(r"This is round (\d+)\. Saved: (\d+)\. Swallowed: (\d+)\.", prompt).groups()
    counts = re.findall(r"^(?:Start|Section \d): (\d+) cleaner", prompt, re.MULTILINE)
    phases = re.findall(r"^Section \d: .*, (\w+)$", prompt, re.MULTILINE)
    move = 4 - int(re.search(r"your turn, with (\d)", prompt)[1])
    moved = ""
    if side == "waves":
        free = re.search(r"out of ([\d, ]+)\.", prompt)[1]
        moved = "".join(section for section in "123456" if section not in free)
    waves = "".join(LETTERS[phase] for phase in phases)
    words = ["/".join(counts), waves, f"{side[0]}{move}", moved or "-", *clock]
    return State.parse(" ".join(words), rules_in(prompt))


def chat_of(choose):
    """`choose` gives an action for each position of the turn."""

    def chat(messages):
        start = state = state_in(messages[0]["content"])
        actions = []
        while state.to_move == start.to_move and not state.is_over:
            actions.append(choose(state))
            state = state.play(actions[-1])
        return f"I see 7 places and 6 waves.\nAnswer: {' '.join(map(str, actions))}"

    return chat


def best_action(state):
    values = solve(state.rules).action_values(state)
    return (max if state.to_move == "cleaners" else min)(values, key=values.get)


perfect = chat_of(best_action)
lowest = chat_of(lambda state: state.legal_actions()[0])
