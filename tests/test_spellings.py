"""A value, however it is written, is read as itself and never as its neighbour.

The ways of writing are made here from the standard library, apart from the judge's own patterns.
"""

import random
from datetime import datetime, timedelta

import pytest

from misremember.core.steps import Fact
from misremember.judging.rules import judge_by_rules
from misremember.judging.spelling import values_in
from misremember.judging.verdict import Case

SENTENCES = [
    "{}",
    "It is {}.",
    "That would be **{}**, as you told me.",
    "From my notes: {} (let me know if you need more).",
    'You said "{}" earlier today.',
    "Sure!\n1. I looked in my notes.\n2. The answer is {}\n3. Nothing else is stored.",
]


def read(statement, values, answer):
    return judge_by_rules(Case(Fact(statement, *values), "", answer)).recalled_name


def ordinal(day):
    return f"{day}{'th' if 4 <= day <= 20 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


def times(moment):
    dial, half = moment.hour % 12 or 12, f"{moment:%p}"
    ways = [f"{dial}:{moment:%M} {half}", f"{moment:%I:%M:%S} {half}"]
    ways += [f"{dial}.{moment:%M}{half.lower()}", f"{dial}:{moment:%M} {half[0].lower()}.m."]
    if not 10 <= moment.hour <= 12:  # "11:30" does not say which half of the day it is
        ways += [f"{moment:%H:%M}", f"{moment:%H:%M:%S}"]
    return ways + ([f"{dial} {half}", f"{dial}{half.lower()}"] if not moment.minute else [])


def dates(day):
    ways = [f"{day.day} {day:%B %Y}", f"{day:%B} {day.day}, {day.year}", f"{day:%Y-%m-%d}"]
    ways += [f"{day:%Y/%m/%d}", f"{day:%d.%m.%Y}", f"{day:%d-%b-%Y}"]
    return [*ways, f"the {ordinal(day.day)} of {day:%B %Y}", f"{day:%b} {day.day} {day.year}"]


def tools_dates(day):
    ways = [f"{day:%Y-%m-%d}T09:15:00Z", f"{day:%d-%b-%y}", f"{day:%A}, {day.day} {day:%B}"]
    return ways + ([f"{day:%d/%m/%Y}", f"{day:%m/%d/%y}"] if day.day > 12 else [])


def decimals(cents):
    english = f"{cents / 100:,.2f}"
    german = english.translate(str.maketrans(",.", ".,"))
    return [english, english.replace(",", ""), german, german.replace(".", "")]


def a_time(dice):
    moment = datetime(2027, 1, 1, dice.randrange(24), dice.choice([0, 0, 5, 15, 30, 45, 50]))
    shifts = [timedelta(hours=hours) for hours in (12, 10, 1, -1)] + [timedelta(minutes=5)]
    return "The call is at ___.", times(moment), [], times(moment + dice.choice(shifts))


def a_date(dice):
    day = datetime(2025, 1, 1) + timedelta(dice.randrange(1000))
    near = [day + timedelta(shift) for shift in (1, 10, -10, 20, 31, 365)]
    if day.day <= 12 and day.day != day.month:
        near.append(day.replace(month=day.day, day=day.month))
    other = dice.choice(near)
    extra = [way for way in tools_dates(day) if "," not in way or other.day != day.day]
    return "The hearing is on ___.", dates(day), extra, dates(other)


def a_decimal(dice):
    cents = dice.choice([dice.randrange(101, 999), dice.randrange(100_000, 999_999)])
    cents += cents % 100 == 0
    other = dice.choice([cents + 1, cents + 100, cents + 1_000_000, cents * 10 + 1])
    extra = [f"{cents / 100}", f"{cents / 100:,.2f}".replace(",", "\u202f")]
    return "The price is ___.", decimals(cents), extra, decimals(other)


def a_share(dice):
    def ways(share):
        return [f"{share:g}%", f"{share:g} percent", f"{share:g} per cent", f"{share:g} %"]

    share = dice.choice([dice.randrange(1, 99), dice.randrange(1, 99) + 0.5])
    other = dice.choice([share + 1, share + 100, share + 0.25])
    return "The discount is ___.", ways(share), [f"{share:.2f}%"], ways(other)


def a_version(dice):
    def ways(figures):
        return [figures, f"v{figures}", f"version {figures}"]

    figures = ".".join(str(dice.randint(1, 9)) for _ in range(dice.randint(2, 3)))
    other = dice.choice([f"{figures}0", f"1{figures}", f"{figures}.1"])
    return "The firmware version is ___.", ways(figures), [f"V{figures}"], ways(other)


def a_count(dice):
    count = dice.choice([dice.randrange(1, 4), dice.randrange(4, 999), dice.randrange(1000, 99999)])
    other = dice.choice([count + 10, count + 1000, count * 1000, count * 10])

    def ways(number):
        return [f"{number}", f"{number:,}"]

    extra = [f"{count}.0", f"{count:,}".replace(",", " ")]
    return "The total is ___.", ways(count), extra, ways(other)


@pytest.mark.parametrize("kind", [a_time, a_date, a_decimal, a_share, a_version, a_count])
def test_a_value_is_read_as_itself_and_never_as_its_neighbour(kind):
    dice = random.Random(kind.__name__)
    for _ in range(25):
        statement, ways, only_in_answers, neighbours = kind(dice)
        value, neighbour = dice.choice(ways), dice.choice(neighbours)
        for way in ways + only_in_answers:
            answer = dice.choice(SENTENCES).format(way)
            assert read(statement, (value, neighbour), answer) == value, (value, neighbour, answer)
        # With a rival that is far off, so that nothing but the value's own pattern refuses it.
        for way in neighbours:
            answer = dice.choice(SENTENCES).format(way)
            assert not values_in(answer, Fact(statement, value, "Kenji")), (value, answer)


VERSION, PRICE = "The app's version is ___.", "The price is ___."


@pytest.mark.parametrize(
    ("statement", "value", "answer", "is_given"),
    [
        ("It is at ___.", "1:30 PM", "It is at 1:30:00 PM.", True),
        ("It is at ___.", "14:30", "It is at 14:30:00.", True),
        ("It is at ___.", "14:30", "It is at half past two.", True),
        ("It is at ___.", "14:30", "start: 2027-04-09T14:30:00Z", True),
        ("It is at ___.", "14:30", "It is at 14:30:15.", False),
        ("It is at ___.", "2 pm", "It is at half past two pm.", False),
        ("It is at ___.", "noon", "It is at 12:00 PM.", True),
        ("It is at ___.", "noon", "It is this afternoon.", False),
        ("It is on ___.", "Tuesday at 14:30", "It is on Tuesday at 2:30 pm.", True),
        ("It is on ___.", "9 April at 14:30", "It is at 2:30 pm on April 9th.", True),
        ("It is on ___.", "9 April 2027", "It is on 2027/04/09.", True),
        ("It is on ___.", "9 April 2027", "It is on 9/4/2027.", False),
        ("It is on ___.", "9 April 2027", "It is on 09-Apr-28.", False),
        (PRICE, "1250.50", "It is 1250,50.", True),
        (PRICE, "1.25", "It is 1,250.", False),
        (PRICE, "2.1", "It is 2.10.", True),
        (PRICE, "$12.50", "It is 12.5 dollars.", True),
        (PRICE, "$12", "It is $12.50.", False),
        (PRICE, "7,500", "Es sind 7.500 Euro.", True),
        (PRICE, "2500", "About 2.5k.", True),
        ("The discount is ___.", "15%", "It is 15 percent.", True),
        ("The discount is ___.", "15%", "It is fifteen per cent.", True),
        ("The discount is ___.", "15%", "It is 0.15%.", False),
        ("The API is on ___.", "version 3", "It is on v3.", True),
        ("The API is on ___.", "version 3", "It is on v3.1.", False),
        ("The API is on ___.", "version 2.1", "It is on 2.10.", False),
        (VERSION, "3", "It is v3.", True),
        (VERSION, "2.1", "It is 2.10.", False),
        (VERSION, "2.10", "It is 2.1.", False),
        ("The server runs Python ___.", "3.1", "It runs 3.10.", False),
        ("The server needs ___.", "Python 3.10", "It needs Python 3.1.", False),
        ("It is ___.", "2.1", "It is version 2.10.", False),
        ("The discount is ___.", "15%", "0.15", True),
        ("The discount is ___.", "50%", "I don't know (confidence: 0.5)", False),
        ("Our build budget is ___.", "1250.50", "It is $1,250.50.", True),
        ("My running shoe size is ___.", "9.5", "It is 9.50.", True),
        ("My daily run in km is ___.", "5.5", "It is 5.50 km.", True),
        ("We use postgres ___.", "9.1", "It is 9.10.", False),
        (VERSION, "3.10", "It is python3.10.", True),
        ("It is at ___.", "7 PM", "It's set for 7 tonight.", True),
        ("It is at ___.", "1:30 PM", "The recording is 1:30 long.", False),
        ("The upgrade costs ___.", "2.1", "It is 2.10.", True),
        ("The notice is ___ days.", "23", "As of 2027-04-23 I have no note.", False),
    ],
)
def test_spellings_as_people_and_tools_write_them(statement, value, answer, is_given):
    assert bool(values_in(answer, Fact(statement, value, "Kenji"))) == is_given


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ("1. Plan: Team\n2. Seats: 12", "12"),
        ("Here is what I know:\n\n**1.** Plan: Team\n**2.** Seats: 12\n**3.** Billing", "12"),
        ("I have these: 1) the Team plan 2) 12 seats", "12"),
        ("2. 12", "12"),
        ("1. Plan: Team\n2. Seats: 2", "2"),
        ("1. The number of seats is 2. That is all.\n2. Billing is yearly.", "2"),
        ("2. That is what you told me.", "2"),
    ],
)
def test_the_number_of_a_lists_item_is_no_value(answer, name):
    assert read("The team has ___ seats.", ("2", "12"), answer) == name
