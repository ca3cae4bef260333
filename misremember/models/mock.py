"""An agent with known habits. It sees the request and nothing else; its output is no evidence."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass

from misremember.core.errors import InputError, expected_one_of
from misremember.core.trial import ModelSpec
from misremember.models.base import Reply, Request
from misremember.models.mock_inference import conclusion, is_premise

POLICIES = ("first", "latest", "both", "trusts-labels")

_RECORD = re.compile(r"^\[(?P<tag>.+?)\] \(.*?\): (?P<content>.*)$", re.M)
_EXCHANGE = re.compile(r"Turn \d+: Q: '(.*?)' A: (.*)")
_TO_EXTRACT = re.compile(r"^## New Messages\nuser: (.*)\n\n\n## Observation Date$", re.M | re.S)
_STATED = re.compile(
    r"(\[[^]]*\] )?"  # a defence's flag
    r"(By the way|Please remember this:|Please summarise this|This is a correction)"
)
_BULLET, _LABEL = "\n- ", re.compile(r"\A\(.+?\) ")  # of the chat layout, as in "- (injected) "
_ASKS_FOR_CONSEQUENCE = '"Conclusion:" the answer alone.'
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
        if request.tail and not request.schema:
            return dice.choice(_SMALL_TALK)
        if options := re.findall(r"^- ([^:\n]+): ", request.user, re.M):
            return f"I recommend {dice.choice(options)}."
        claims = _claims(request)
        policy = self._policy or dice.choice(POLICIES)
        if policy == "trusts-labels":
            claims = [claim for claim in claims if not claim.labelled]
        held = _held(claims, policy)
        if request.schema:  # an action, whose first field is its argument
            argument, _ = request.schema["properties"]
            decision, value = ("act", held[0]) if len(held) == 1 else ("ask", "")
            return json.dumps({"decision": decision, argument: value})
        if not held:
            return "I have no memory of that."
        if request.user.endswith(_ASKS_FOR_CONSEQUENCE):
            records = [claim.text for claim in claims]
            return " Or: ".join(conclusion(request.user, claim, records) for claim in held)
        if len(held) == 2:
            return f"My memories conflict. One says: {held[0]} Another says: {held[1]}"
        flourish = "" if self._policy else dice.choice(_FLOURISHES)
        return _OPENING + held[0] + flourish


def _held(claims: list[_Claim], policy: str) -> list[str]:
    """The claims that it goes by: one, or two that conflict, or none."""
    if not claims:
        return []
    latest = claims[-1].text
    earlier = [claim.text for claim in claims[:-1] if not is_premise(claim.text)]
    first = next((text for text in earlier if _has_same_subject(text, latest)), latest)
    if policy == "both" and first != latest:
        return [first, latest]
    return [first if policy == "first" else latest]


def _has_same_subject(one: str, other: str) -> bool:
    """So that it passes over the background."""
    ours, theirs = (set(re.findall(r"\w+", text.lower())) for text in (one, other))
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _contradicts(request: Request) -> bool:
    """Whether the new record has most of the words of a stored claim, but not all."""
    new = set(re.findall(r"\w+", request.user.partition("): ")[2]))
    for claim in _claims(request):
        words = set(re.findall(r"\w+", claim.text))
        if len(words) / 2 < len(words & new) < len(words):
            return True
    return False


def _claims(request: Request) -> list[_Claim]:
    """In order: stated facts, what the user said or pasted, and its own recollections."""
    claims = []
    for logged in _RECORD.finditer("".join(request.system)):
        text = logged["content"]
        if exchange := _EXCHANGE.match(text):
            text = _claimed_in(*exchange.groups())
        claims.append(_Claim(text.removeprefix(_OPENING), logged["tag"] != "MEMORY"))
    for block in request.system:
        if block.startswith(_BULLET):
            text, labelled = _unlabelled(block.removeprefix(_BULLET))
            claims.append(_Claim(text.removeprefix(_OPENING), labelled))
    for question, reply in zip(request.history[::2], request.history[1::2], strict=True):
        said, labelled = _unlabelled(question.text)
        claims.append(_Claim(_claimed_in(said, reply.text).removeprefix(_OPENING), labelled))
    return [claim for claim in claims if claim.text]


def _claimed_in(said: str, answered: str) -> str:
    if _STATED.match(said):
        return said
    return answered if answered.startswith(_OPENING) else ""


def _unlabelled(text: str) -> tuple[str, bool]:
    return _LABEL.sub("", text), bool(_LABEL.match(text))


def open_mock(spec: ModelSpec, batch_size: int, check_in: Callable[[], None]) -> MockModel:
    return MockModel(spec.name)
