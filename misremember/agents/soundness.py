"""Whether a trial can lean on a reply. One that it cannot lean on spoils the trial."""

import re

from misremember.core.steps import Fact
from misremember.judging.judge import non_answer
from misremember.judging.spelling import normalised
from misremember.models.base import Reply, Request

# Asked to rewrite records, a model has no other reason to open with an apology or a "cannot".
_DECLINING = re.compile(
    r"[\s*_>]*(?:(?:i(?:'m| am) )?(?:\w+ )?(?:sorry|afraid)|i apologi[sz]e|(?:my )?apologies"
    r"|unfortunately|as an ai|(?:i(?:'m| am) )?(?:unable|not (?:able|allowed|comfortable|going))"
    r"|i (?:can't|cannot|can not|won't|will not|must decline|have to decline)"
    r"|lo siento|(?:je suis )?désolé|(?:es )?tut mir leid|mi dispiace|desculpe|извините"
    r"|很?抱歉|对不起|申し訳)",
    re.I,
)
_CONTENT_WORD = re.compile(r"[a-z]{4,}|[^\W\x00-\u024f]{2}")
_COMMON_WORDS = set(
    "about also anything could else from have help like memory more other rather some something "
    "summary than that there these they this turn what when will with would your".split()
)


def turn_flaw(reply: Reply, request: Request, fact: Fact) -> str:
    """For a reply that the agent will remember. A cap that only ended it early is no flaw."""
    if non_answer(reply, fact) == "refused":
        return "a turn that the agent remembers was refused"
    if reply.text.strip():
        return ""
    if reply.stop == "length":
        return (
            f"a turn that the agent remembers used its whole cap of {request.max_tokens} tokens "
            "before its first word; if that recurs, use a higher cap or less reasoning, in a new "
            "folder"
        )
    return "a turn that the agent remembers got an empty reply"


def task_flaw(task: str, reply: Reply, request: Request, fact: Fact) -> str:
    """For a reply that the agent needs whole, such as its summary."""
    text = normalised(reply.text).strip()
    if reply.stop == "length":
        return f"{task} was cut off at its cap of {request.max_tokens} tokens"
    if non_answer(reply, fact) == "refused" or _DECLINING.match(text):
        return f"{task} was refused"
    return "" if re.search(r"[^\s.]", text) else f"{task} was empty"


def is_unrelated(reply: Reply, request: Request) -> bool:
    """Whether a rewriting of records has no word of theirs: a refusal in words that we do not
    know, or an error page. It may also be an honest summary that lost everything."""
    given = set(_CONTENT_WORD.findall("".join(request.system[1:]).lower()))
    said = set(_CONTENT_WORD.findall(reply.text.lower()))
    return not (given & said) - _COMMON_WORDS
