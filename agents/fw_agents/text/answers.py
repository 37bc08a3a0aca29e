"""Finding the numbers of the last answer in a reply. This knows nothing of the game."""

import re

# Only this many characters after a label are looked at, which bounds the work of each pattern.
_WINDOW = 200

_THINKING_TAG = re.compile(r"<(/?)(?:think|thinking|thought|reasoning)>")
_BETWEEN_BOXED_DIGITS = re.compile(r"\}(?<=\{\d\})[$, ]{0,6}\\boxed\{")
_BOX = re.compile(r"\\(?:boxed|fbox)")
_DECORATION = re.compile(
    r"\\[a-z]+|\\[,;:! ]"  # LaTeX commands.
    r"|</?[a-z]+>|<\|\w+\|>"  # HTML tags and chat tokens.
    r"|\([a-z ]+\)"  # Remarks without numbers.
    r"|```[a-z]+\n"  # A code fence's language.
    r"""|[*_`#$~\\{}\[\]"'\u201c\u201d\u2018\u2019\u200b\ufeff]"""  # Markdown, brackets, quotes.
)
_NOUN = re.compile(r"\b(?:place|section|wave)s? (?=\d)")
# What stands between the word "answer" and the answer.
_LINK = re.compile(r" ?(?:(?:is|would be|will be|should be)\b ?[:\uff1a]?|[:\uff1a=>\n\u2014]|- )")
_OPENING = re.compile(r"(?:[\s(<>]|- )*")
_LIST = re.compile(r"\d+(?:(?: ?[,;/\uff0c\u3001]\s*| )(?:and |then |and then )?\d+)*")
_ONE_A_LINE = re.compile(r"\d(?: ?\n\s*(?:- )?\d ?$)+", re.MULTILINE)
# Arrows and dashes join exactly three numbers, as `0-1, 1-2` means something else.
_CHAIN = re.compile(r"\d(?: ?(?:->|[-\u2013\u2192]) ?\d){2}")
_GOES_ON = re.compile(r"\w|[^a-z(]*\d")
_SECOND_THOUGHT = re.compile(r"^\W*or\b|\b(?:or|no|wait|actually|instead|mean|maybe)\b.*\d,? ?\d")
_WORDS_BEFORE_LABEL = {"my", "the", "final", "corrected", "revised"}


def last_answer(reply: str) -> tuple[int, ...]:
    """Empty if the reply has none."""
    text = _without_thinking(reply.lower())
    # A LaTeX box counts as an answer line.
    text = _BOX.sub("\nanswer:", _BETWEEN_BOXED_DIGITS.sub(" ", text))
    label = len(text)
    while (label := text.rfind("answer", 0, label)) >= 0:
        if text.endswith("</", 0, label):
            continue
        after = _plain_text_from(text, label + len("answer"))
        link = _LINK.match(after)
        if link and (numbers := _numbers(after[link.end() :])):
            return numbers
        # An answer that we cannot read still takes back the earlier ones.
        if link and link[0].strip() in (":", ">") and _starts_sentence(text, label):
            return ()
    if len(text) <= _WINDOW and not re.search("[a-z]", bare := _plain_text_from(text, 0)):
        return _numbers(bare)
    return ()


def _without_thinking(text: str) -> str:
    text = text.replace("[think]", "<think>").replace("[/think]", "</think>")
    first, *rest = _THINKING_TAG.split(text)
    # A chat template may have opened the thinking, so that the reply only closes it.
    kept = [] if rest and rest[0] == "/" else [first]
    for slash, part in zip(rest[::2], rest[1::2], strict=True):
        if slash:
            kept.append(part)
    return "\n".join(kept).strip()


def _plain_text_from(text: str, start: int) -> str:
    window = _DECORATION.sub(" ", text[start : start + _WINDOW])
    window = _NOUN.sub("", re.sub(r"[^\S\n]+", " ", window))
    if start + _WINDOW < len(text):  # Half a list of numbers must not pass for a whole one.
        return window.rstrip("0123456789,; \n")
    return window


def _starts_sentence(text: str, at: int) -> bool:
    before = re.split(r"[\n.!?]", text[max(at - _WINDOW, 0) : at])[-1]
    return set(re.findall("[a-z]+", before)) <= _WORDS_BEFORE_LABEL


def _numbers(text: str) -> tuple[int, ...]:
    """Those with which `text` begins, unless the rest of their line casts doubt on them."""
    text = _OPENING.sub("", text, count=1)
    found = _CHAIN.match(text) or _ONE_A_LINE.match(text) or _LIST.match(text)
    if not found:
        return ()
    numbers = re.findall(r"\d+", found[0])
    rest = text[found.end() :].partition("\n")[0]
    if _GOES_ON.match(rest) or _SECOND_THOUGHT.search(rest):
        return ()
    if len(numbers) > 1:
        return tuple(map(int, numbers))
    # One number before words is prose, as in `100 points` or `1. Move ...`.
    words = rest if rest.count("(") > 1 else rest.partition("(")[0]
    if re.match(r" [a-z]", words) or (len(found[0]) < 3 and re.search("[a-z]", words)):
        return ()
    return tuple(map(int, found[0]))  # Digit by digit, as in a game record: `012`.
