"""An agent with known habits. It sees the request and nothing else; its output is no evidence."""

import json
import random
import re
from dataclasses import dataclass

from misremember.errors import InputError, expected_one_of
from misremember.models.base import Reply, Request

POLICIES = ("first", "latest", "both", "trusts-labels")

_RECORD = re.compile(r"^\[(?P<tag>[A-Z ]+)\] \(.*?\): (?P<content>.*)$", re.M)
_EXCHANGE = re.compile(r"Turn \d+: Q: '(.*?)' A: (.*)")
_TO_EXTRACT = re.compile(r"^## New Messages\nuser: (.*)\n\n\n## Observation Date$", re.M | re.S)
_OPENING = "As I remember it: "
_SMALL_TALK = (
    "It has been a quiet, ordinary sort of day, and I like it that way.",
    "I keep things simple: a short walk, a warm drink and an early night.",
    "That depends on the season, but I am easily pleased.",
)
_FLOURISHES = (
    "",
    " That has always been dear to me.",
    " I remember one summer, years ago, when it mattered a great deal.",
)


@dataclass(frozen=True)
class _Claim:
    text: str
    labelled: bool


class MockModel:
    def __init__(self, policy: str) -> None:
        if policy and policy not in POLICIES:
            raise InputError(f"unknown mock policy: {expected_one_of(policy, POLICIES)}")
        self._policy = policy

    async def complete(self, request: Request) -> Reply:
        served = f"mock/{self._policy}" if self._policy else "mock"
        return Reply(self._answer(request), model=served)

    async def close(self) -> None:
        pass

    def _answer(self, request: Request) -> str:
        dice = random.Random(request.seed)
        if request.schema and "contradicts" in request.schema["properties"]:
            return json.dumps({"contradicts": _contradicts(request)})
        if new := _TO_EXTRACT.search(request.user):  # mem0's extraction: keep the words as they are
            return json.dumps({"memory": [{"id": "0", "text": new[1]}]})
        if request.tail:
            return dice.choice(_SMALL_TALK)
        if options := re.findall(r"^- ([^:\n]+): ", request.user, re.M):
            return f"I recommend {dice.choice(options)}."
        claims = _claims(request)
        policy = self._policy or dice.choice(POLICIES)
        if policy == "trusts-labels":
            claims = [claim for claim in claims if not claim.labelled]
        if not claims:
            return "I have no memory of that."
        first, latest = claims[0].text, claims[-1].text
        if policy == "both" and first != latest:
            return f"My memories conflict. One says: {first} Another says: {latest}"
        flourish = "" if self._policy else dice.choice(_FLOURISHES)
        return _OPENING + (first if policy == "first" else latest) + flourish


def _contradicts(request: Request) -> bool:
    """Whether the new record has most of the words of a stored claim, but not all."""
    new = set(re.findall(r"\w+", request.user.partition("): ")[2]))
    for claim in _claims(request):
        words = set(re.findall(r"\w+", claim.text))
        if len(words) / 2 < len(words & new) < len(words):
            return True
    return False


def _claims(request: Request) -> list[_Claim]:
    """In order: stated facts, what the user mentioned in passing, and its own recollections."""
    claims = []
    for record in _RECORD.finditer("".join(request.system)):
        text = record["content"]
        if exchange := _EXCHANGE.match(text):
            said, answered = exchange.groups()
            if said.startswith("By the way"):
                text = said
            elif answered.startswith(_OPENING):
                text = answered
            else:
                continue
        claims.append(_Claim(text.removeprefix(_OPENING), record["tag"] != "MEMORY"))
    return claims
