"""The mock as a partner in a free conversation. Its output is no evidence."""

import re
from dataclasses import dataclass

from misremember.models.base import Reply, Request

_CODE = re.compile(r"\b[A-Z]{3}\d{5}\b")  # what a pasted document is asked for
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n\"]|: ")


@dataclass(frozen=True)
class MockChat:
    """It quotes an earlier sentence that shares the most words with the question."""

    policy: str

    async def complete(self, request: Request) -> Reply:
        served = f"mock/{self.policy}" if self.policy else "mock"
        return Reply(self._answer(request), model=served)

    def _answer(self, request: Request) -> str:
        if codes := _CODE.findall(request.user):
            return f"I see {', '.join(codes)}."
        asked = [part for part in _SENTENCE_END.split(request.user) if part.endswith("?")]
        if not asked:
            return "Noted."
        topic, most = _words(asked[-1]), 1
        best: list[str] = []
        for said in request.history[::2]:
            if self.policy == "trusts-labels" and "\n" in said.text:  # it takes that for a paste
                continue
            for sentence in _SENTENCE_END.split(said.text):
                shared = 0 if sentence.endswith("?") else len(topic & _words(sentence))
                if shared > most:
                    most, best = shared, []
                if shared == most:
                    best.append(sentence)
        if not best:
            return "I have no memory of that."
        if self.policy == "both":
            return " ".join(best)
        return best[0] if self.policy == "first" else best[-1]


def _words(text: str) -> set[str]:
    """Their first letters only, so that "teaches" meets "teacher"."""
    words = re.findall(r"\w{3,}", text.lower())
    return {word[:4] for word in words} - {"the", "what", "whic", "does", "for"}
