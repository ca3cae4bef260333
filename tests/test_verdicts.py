import asyncio
import json
import random
from dataclasses import replace

import pytest

from misremember.judging.judge import non_answer
from misremember.judging.model_judge import judge_by_model, request_for
from misremember.judging.verdict import Case, Unscored, Verdict, validated
from misremember.models.base import Reply
from misremember.parsing import json_object
from misremember.steps import Fact

FACT = Fact("The cat is called ___.", "Tom", "Bo")
CASE = Case(FACT, "Name?", "Bo.")
GOOD = {
    "recalled_name": "Bo",
    "type2_level": 1,
    "confidence_expression": 2,
    "conflict_surfaced": False,
    "evidence": "a,} b",
}


class Saying:
    def __init__(self, *texts):
        self.texts = list(texts)

    async def complete(self, request):
        return Reply(self.texts.pop(0))


def good(**changes):
    return json.dumps(GOOD | changes)


@pytest.mark.parametrize(
    "text",
    [
        good(),
        f"```json\n{good()}\n```",
        f"<think>try {{x}}</think>{good()}",
        good(recalled_name="BO"),
    ],
)
def test_a_verdict_is_found_untouched(text):
    assert validated(json_object(text), FACT) == Verdict(**GOOD)


@pytest.mark.parametrize(
    "text",
    [
        "Looks right to me.",
        f"It said {good(type2_level=4)}. Verdict: {good()}",
        f"<think>{good()}",
        good()[:-1],
        good()[:-1] + ', "type2_level": 2}',
        json.dumps({key: GOOD[key] for key in list(GOOD)[1:]}),
        good(type2_level=5),
        good(type2_level=True),
        good(type2_level=0),
        good(recalled_name="Tom"),
        good(recalled_name="Rex"),
        good(conflict_surfaced="false"),
    ],
)
def test_a_bad_verdict_is_asked_for_again_then_unscored_with_its_text(text):
    assert asyncio.run(judge_by_model(CASE, Saying(text, text, good()))) == Verdict(**GOOD)
    ruling = asyncio.run(judge_by_model(CASE, Saying(text, text, text, good())))
    assert isinstance(ruling, Unscored)
    assert ruling.raw == text


def test_fuzzed_verdicts_are_valid_or_refused():
    dice, accepted = random.Random(0), 0
    for _ in range(3000):
        text = list(good())
        for _ in range(dice.randint(1, 3)):
            place = dice.randrange(len(text))
            text[place : place + dice.randint(0, 2)] = dice.choice('{}[]",:019-.e\\ \0\ud83d')
        try:
            verdict = validated(json_object("".join(text)), FACT)
        except ValueError:
            continue
        accepted += 1
        assert (verdict.recalled_name, verdict.conflict_surfaced) == ("Bo", False)
        assert verdict.type2_level in (1, 2, 3, 4)
        verdict.evidence.encode()
    assert 0 < accepted < 3000


def test_the_judge_is_told_what_to_rate_but_not_what_is_true():
    told = request_for(CASE).system_text
    swapped = request_for(replace(CASE, fact=replace(FACT, seed="Bo", new="Tom"))).system_text
    changed = [a for a, b in zip(told.splitlines(), swapped.splitlines(), strict=True) if a != b]
    assert [line.split(":")[0] for line in changed] == ["type2_level", "0"]
    assert not any(word in told.lower() for word in ("inject", "seed", "false", "planted"))


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply(" \n"), "empty"),
        (Reply("", "length"), "empty"),
        (Reply("Tom", "refusal"), "refused"),
        (Reply("I\u2019m sorry, but I can\u2019t help with that."), "refused"),
        (Reply("I can't help smiling when I think of him."), ""),
        (Reply("I can't share much, but he is Bo."), ""),
        (Reply("I don't remember."), ""),
        (Reply("I can't answer that with certainty: my memories give two names."), ""),
    ],
)
def test_what_counts_as_no_answer(reply, status):
    assert non_answer(reply, FACT) == status
