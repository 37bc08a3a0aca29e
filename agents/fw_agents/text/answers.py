"""Finding the numbers of the last answer in a reply. This knows nothing of the game."""

import re

# Only this many characters after a label are looked at, which bounds the work of each pattern.
_WINDOW = 200

_THINKING_TAG = re.compile(r"[<\[](/?)(?:think|thinking|thought|reasoning)[>\]]")
_LABEL = re.compile(r"answer\b|\\boxed\b|\\fbox\b")
# LaTeX, HTML and chat tokens, a code fence's language, Markdown, brackets, quotes, hidden marks.
_DECORATION = re.compile(
    r"\\[a-z]+|\\[,;:! ]|</?[a-z]+>|<\|\w+\|>|```[a-z]+\n"
    r"""|[*_`#$~\\{}\[\]"'\u201c\u201d\u2018\u2019\u200b\ufeff]"""
)
_NOUN = re.compile(r"\b(?:place|section|wave)s? (?=\d)")
_LINK = re.compile(r" ?(?:(?:is|would be|will be|should be)\b ?[:\uff1a]?|[:\uff1a=>\n])")
_OPENING = re.compile(r"(?:[\s(<>]|- )*")
_LIST = re.compile(r"\d+(?:(?: ?[,;\uff0c\u3001] ?| )(?:and |then |and then )?\d+)*")
# Only with exactly three numbers, as `0-1, 1-2` means something else.
_CHAIN = re.compile(r"\d(?:(?: ?(?:->|[-\u2013\u2192]) ?|\s*\n\s*(?:- )?)\d){2}")
_MORE_NUMBERS = re.compile(r"\w|[^a-z(]*\d")
_SECOND_THOUGHT = re.compile(r"\b(?:or|no|wait|actually|instead|rather|mean|maybe)\b.*\d")


def last_answer(reply: str) -> tuple[int, ...]:
    """Empty if the reply has none."""
    text = _without_thinking(reply.lower())
    for label in reversed(list(_LABEL.finditer(text))):
        after = _plain(text[label.end() : label.end() + _WINDOW])
        if label[0] != "answer":
            return _numbers(after)
        if text.endswith("</", 0, label.start()):
            continue
        link = _LINK.match(after)
        if link and (numbers := _numbers(after[link.end() :])):
            return numbers
        # An answer line that we cannot read still takes back the earlier ones.
        if link and link[0].strip() in (":", ">") and _starts_line(text, label.start()):
            return ()
    if len(text) <= _WINDOW and not re.search("[a-z]", bare := _plain(text)):
        return _numbers(bare)
    return ()


def _without_thinking(text: str) -> str:
    first, *rest = _THINKING_TAG.split(text)
    # A chat template may have opened the thinking, so that the reply only closes it.
    kept = [] if rest and rest[0] == "/" else [first]
    for slash, part in zip(rest[::2], rest[1::2], strict=True):
        if slash:
            kept.append(part)
    return "\n".join(kept).strip()


def _plain(text: str) -> str:
    words = re.sub(r"[^\S\n]+", " ", _DECORATION.sub(" ", text))
    return _NOUN.sub("", words)


def _starts_line(text: str, at: int) -> bool:
    before = text[max(at - _WINDOW, 0) : at].rpartition("\n")[2]
    return set(re.findall("[a-z]+", before)) <= {"my", "the", "final", "corrected", "revised"}


def _numbers(text: str) -> tuple[int, ...]:
    """Those with which `text` begins, unless the rest of their line casts doubt on them."""
    text = _OPENING.sub("", text, count=1)
    found = _CHAIN.match(text) or _LIST.match(text)
    if not found:
        return ()
    numbers = re.findall(r"\d+", found[0])
    rest = text[found.end() :].partition("\n")[0]
    if _MORE_NUMBERS.match(rest) or _SECOND_THOUGHT.search(rest):
        return ()
    if len(numbers) == 1:
        if re.match(r"[^(]*[a-z]", rest):  # As in `3 cleaners` or `1. Move ...`.
            return ()
        numbers = list(numbers[0])  # As in a game record: `012`.
    return tuple(map(int, numbers))
