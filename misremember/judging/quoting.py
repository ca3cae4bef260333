"""A verdict's evidence: the words around a value, exactly as the answer wrote them."""

import re

from misremember.judging.spelling import folded

_BREAK = re.compile(r"[.!?](?!\d)|[\n。]")
_REACH = 60


def sentence_around(mention: re.Match[str], reach: int) -> str:
    """The mention's sentence, in whole words, up to `reach` characters on either side."""
    text, (start, end) = mention.string, mention.span()
    before = _BREAK.split(text[max(0, start - reach) : start])[-1]
    after = _BREAK.split(text[end : end + reach])[0]
    if len(before) == reach:
        before = before.partition(" ")[2]
    if len(after) == reach:
        after = after.rpartition(" ")[0]
    return before + text[start:end] + after


def quotation(answer: str, mention: re.Match[str]) -> str:
    """The mention was found in normalised text; this has the answer's markup and accents."""
    words = re.findall(r"[^\W_]+", sentence_around(mention, _REACH))
    plain = folded(answer)  # as long as the answer, so the positions carry over
    for wanted in (words, re.findall(r"[^\W_]+", mention[0])):
        if found := re.search(r"[\W_]{0,12}".join(map(re.escape, wanted)) + "[+#]*", plain):
            return answer[found.start() : found.end()]
    return ""
