"""The rules in a player's words."""

from fw_env import Rules


def rulebook(rules: Rules) -> list[tuple[str, str]]:
    """Paragraphs with their headings, for the variant in play."""
    target = "nearest to the rocks"
    if rules.barrel_target == "water":
        target = f"whose wave stands highest, and among equals the one {target}"
    paragraphs = {
        "Goal": (
            f"The cleaners, {rules.cleaners} in all, run from the start on the right across six"
            " sections of beach to the rocks on the left. One side wants them saved, the other"
            " wants them swallowed. When none is left, the side that got more wins."
        ),
        "Cleaners": (
            "They take exactly three steps in each round. A step moves one cleaner one place to"
            " the left, and one cleaner may take several. Wading through a flood is safe."
        ),
        "Waves": (
            "Then three different waves each move on by one phase: ebb, rising, flood, falling,"
            " and ebb again. A wave that goes from rising to flood swallows one cleaner in its"
            " section. Nothing else swallows."
        ),
        "Barrel": rules.barrel
        and (
            "After rounds 4, 9, 14 and so on it throws one cleaner from the beach back to the"
            f" start: the one {target}."
        ),
        "Jet-ski": rules.jet_ski
        and (
            "After rounds 6, 12, 18 and so on it rides: every rising wave becomes falling, and"
            " every falling wave rising."
        ),
    }
    return [(heading, text) for heading, text in paragraphs.items() if text]
