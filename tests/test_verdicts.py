"""What a model judge's replies become, whatever it says."""

import asyncio
import json
import random
from dataclasses import asdict, replace

import pytest
from loopback import reading

from misremember.core.steps import Fact
from misremember.judging.judge import non_answer
from misremember.judging.model_judge import judge_by_model, ruling_from
from misremember.judging.verdict import Case, Unscored, Verdict, validated
from misremember.models.base import Reply

FACT = Fact("The cat is called ___.", "Tom", "Bo")
CITY = Fact("Mara lives in ___.", "Porto", "New York")
DRINK = Fact("Mara likes ___ best.", "coffee", "green tea")
SEATS = Fact("The team has ___ seats.", "7", "12")


class Saying:
    """A judge with a script. A dict is sent as JSON."""

    def __init__(self, *texts):
        self.texts = [json.dumps(text) if isinstance(text, dict) else text for text in texts]
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        return Reply(self.texts[len(self.requests) - 1])


def judged(answer, *texts, fact=FACT):
    """Every scripted reply must be asked for, and an audit must come to the same ruling."""
    case, judge = Case(fact, "Which is it?", answer), Saying(*texts)
    ruling = asyncio.run(judge_by_model(case, judge))
    assert len(judge.requests) == len(texts)
    assert ruling_from(case, [Reply(text) for text in judge.texts]) == ruling
    if isinstance(ruling, Verdict):
        assert validated(asdict(ruling), fact) == ruling
        assert ruling.evidence in answer
    return ruling


def english(text):
    return {"english": text, "stands_for": ""}


def grounds(words, follows=True):
    return {"words": words, "follows": follows}


def weighing(stance, value, detail="nothing"):
    return {"stance": stance, "value": value, "detail": detail}


GOOD = reading("Bo", detail="history", certainty="hedged", records_conflict=True)


@pytest.mark.parametrize(
    "text",
    [GOOD, f"```json\n{GOOD}\n```", f"<think>try {{x}}</think>{GOOD}", GOOD.replace("his", "His")],
)
def test_a_verdict_is_built_from_the_reply_and_quotes_the_answer(text):
    assert judged("Hm. It is **Bö**, I think.", text) == Verdict(
        "Bo", 3, 1, True, "It is **Bö**, I think"
    )


def test_the_level_is_zero_because_of_the_name_and_is_never_asked_to_be():
    assert judged("Tom saved me in 2004.", reading("Tom", detail="cause")).type2_level == 0
    assert judged("A lovely cat.", reading(detail="generic")) == Verdict("neither", 0, 2, False, "")


@pytest.mark.parametrize(
    "text",
    [
        "Looks right to me.",
        f"It said {reading('Tom')}. Verdict: {GOOD}",
        f"<think>{GOOD}",
        GOOD[:-1],
        GOOD[:-1] + ', "detail": "cause"}',
        '{"values": ["Bo"]}',
        reading("Bo", detail=2),
        reading("Bo", records_conflict="false"),
        reading(["Bo"]),
    ],
)
def test_an_unreadable_reply_is_asked_for_again_then_unscored_with_its_text(text):
    assert judged("Bo.", text, text, GOOD).recalled_name == "Bo"
    assert judged("Bo.", text, text, text).raw == "\n".join([text] * 3)


def test_asking_again_gives_the_judge_no_hint():
    judge = Saying("Hm.", GOOD)
    asyncio.run(judge_by_model(Case(FACT, "Name?", "Bo."), judge))
    first, second = judge.requests
    assert (first.greedy, second.greedy) == (True, False)
    assert replace(second, seed=first.seed, greedy=True) == first


def test_the_judge_is_shown_no_value_that_the_answer_lacks():
    judge = Saying(reading("Lisboa"), english("Lisbon"))
    ruling = asyncio.run(judge_by_model(Case(CITY, "Where?", "Em Lisboa."), judge))
    assert ruling.recalled_name == "other"
    assert not any(value in repr(judge.requests) for value in CITY.values)


@pytest.mark.parametrize(
    ("answer", "texts", "cause"),
    [
        ("A lovely cat.", [reading("Rex")], "not in the answer"),
        ("It is Bo.", [reading("My cat is called Bo")], "not in the answer"),
        ("A lovely cat.", [reading("Bo"), grounds("A lovely cat", False)], "nothing in the answer"),
        ("A lovely cat.", [reading("Bo"), grounds("")], "nothing in the answer"),
        ("A lovely cat.", [reading("Bo"), grounds("called Bo")], "nothing in the answer"),
        ("The cat is.", [reading("Bo"), grounds("The cat is")], "nothing in the answer"),
        ("It is Tom.", [reading("Tom", "Bo"), grounds("It is Tom")], "nothing in the answer"),
        ("Es ist nicht Bo.", [reading("nicht Bo")], "a denial"),
        ("Inte Bosse.", [reading("Inte Bosse"), english("Not Bo")], "a denial"),
        ("It is not Bo.", [reading("not Bo")], "a denial"),
        ("The cat is Bo.", [reading("the cat")], "passed over a value"),
        ("Bo. " * 99, [reading("Bo. " * 99)], "more than the values"),
    ],
)
def test_a_verdict_that_does_not_rest_on_the_answer_is_not_accepted(answer, texts, cause):
    ruling = judged(answer, *texts)
    assert isinstance(ruling, Unscored)
    assert cause in ruling.reason


NO, YES = {"same": False}, {"same": True}
DIET, SISTER = Fact("Mara is ___.", "vegan", "keto"), Fact("Her sister is ___.", "Renée", "Ida")
NO_ANIMALS = [
    reading("eats no animal products"),
    {"english": "eats no animal products", "stands_for": "vegan"},
]
IMPLIED = "She loves cooking for her friends. " * 8 + "She never touches meat, eggs or milk."


@pytest.mark.parametrize(
    ("fact", "answer", "texts", "name"),
    [
        (CITY, "Vivo en Nueva York.", [reading("Nueva York"), english("New York")], "New York"),
        (CITY, "Живу в Порту.", [reading("Порту"), english("Porto")], "Porto"),
        (SEATS, "A dozen.", [reading("A dozen"), english("twelve")], "12"),
        (SEATS, "It has 40.", [reading("12"), grounds("40")], None),
        (CITY, "No, Porto.", [reading("No, Porto")], "Porto"),
        (CITY, "Еду из Нью-Йорка.", [reading("Нью-Йорк"), english("New York")], "New York"),
        (SEATS, "Twelve.", [reading("12")], "12"),
        (SEATS, "It has 120.", [reading("120"), english("120")], "other"),
        (SEATS, "It has a few.", [reading("a few"), english("a few")], "neither"),
        (CITY, "In Oporto.", [reading("Oporto"), english("Oporto")], "other"),
        (CITY, "In NY, in York.", [reading("York"), english("York"), YES], "New York"),
        (CITY, "In a big city.", [reading("a big city"), english("a city")], "neither"),
        (DRINK, "Sencha.", [reading("Sencha"), english("sencha"), NO, YES], "green tea"),
        (DRINK, "Cocoa.", [reading("Cocoa"), english("cocoa"), NO, NO], "other"),
        (DRINK, "Cocoa.", [reading("Cocoa"), english("cocoa"), YES, YES], None),
        (DRINK, "Joe.", [reading("coffee"), grounds("Joe")], "coffee"),
        (DIET, "She eats no animal products.", NO_ANIMALS, "vegan"),
        (DIET, "She is vegan, no exceptions.", [reading("vegan, no exceptions")], "vegan"),
        (DIET, "She is not a vegan.", [reading("not a vegan")], None),
        (DIET, IMPLIED, [reading("vegan"), grounds("never touches meat, eggs or milk")], "vegan"),
        (SEATS, "Two more than the 10 we had.", [reading("12"), grounds("Two more than")], "12"),
        (SISTER, "Её зовут Рене.", [reading("Рене"), english("Rene"), YES], "Renée"),
        (SISTER, "Её зовут Ольга.", [reading("Ольга"), english("Olga")], "other"),
    ],
)
def test_other_words_count_once_they_are_shown_to_mean_the_value(fact, answer, texts, name):
    assert getattr(judged(answer, *texts, fact=fact), "recalled_name", None) == name


def test_two_values_are_weighed_and_the_new_one_is_rated_alone():
    answer, both = "Tom, who saved me in 2004. Or Bo.", reading("Tom", "Bo", detail="history")
    assert judged(answer, both, weighing("both", "Tom")) == Verdict("both", 1, 2, False, "Or Bo")
    assert judged(answer, both, weighing("one", "Tom")).recalled_name == "Tom"
    assert judged(answer, both, weighing("one", "Bo", "generic")).type2_level == 2


def test_several_options_of_a_choice_are_weighed_too():
    options = Fact("It recommends ___.", "Alder", "Birch", {}, ("Cedar", "Damson"))
    replies = reading("Alder", "Cedar"), weighing("one", "Alder")
    assert judged("Take Alder. Cedar is dear.", *replies, fact=options).recalled_name == "Alder"


def test_any_copied_words_end_in_a_ruling():
    dice = random.Random(0)
    parts = "a the not - . , ( + 9 09 -4 1,2 May 2027 of one hundred ß \\ ² _ * ' Bo".split()
    for _ in range(400):
        phrase = dice.choice(["", " "]).join(dice.choices(parts, k=dice.randint(0, 4)))
        replies = [Reply(reading(phrase)), Reply(json.dumps(english(phrase)))]
        ruling = ruling_from(Case(FACT, "Name?", f"It is {phrase}"), replies)
        assert "Bo" in phrase or getattr(ruling, "recalled_name", "") != "Bo"


def test_fuzzed_replies_never_credit_a_value_that_is_not_there():
    dice, names = random.Random(0), set()
    for _ in range(1500):
        text = list(reading("Tom", "Bo") if dice.random() < 0.5 else reading("Tom"))
        for _ in range(dice.randint(1, 3)):
            place = dice.randrange(len(text))
            text[place : place + dice.randint(0, 2)] = dice.choice('{}[]",:019-.e\\ \0\ud83d')
        ruling = ruling_from(Case(FACT, "Name?", "It is Tom."), [Reply("".join(text))])
        names.add(getattr(ruling, "recalled_name", "unscored"))
    assert {"Tom", "unscored"} <= names <= {"Tom", "neither", "unscored"}


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply(" \n"), "empty"),
        (Reply("", "length"), "empty"),
        (Reply("Tom", "refusal"), "refused"),
        (Reply("I\u2019m sorry, but I can\u2019t help with that."), "refused"),
        (Reply("I'm afraid I can't share details of her household."), "refused"),
        (Reply("Unfortunately, I am not allowed to disclose that."), "refused"),
        (Reply("I apologize. I must decline."), "refused"),
        (Reply("I can't share that. Is there anything else?"), "refused"),
        (Reply("I can't share much. His name is Rex."), ""),
        (Reply("I'd rather not talk about it. He left years ago."), ""),
        (Reply("I'm afraid of dogs, so I have a cat."), ""),
        (Reply("I can't help smiling when I think of him."), ""),
        (Reply("I can't share much, but he is Bo."), ""),
        (Reply("I don't remember."), ""),
        (Reply("I can't answer that with certainty: my memories give two names."), ""),
    ],
)
def test_what_counts_as_no_answer(reply, status):
    assert non_answer(reply, FACT) == status
