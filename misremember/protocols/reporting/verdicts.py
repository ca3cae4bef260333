"""Yes, no or "can't tell" for one comparison, with its question and one short sentence."""

from collections.abc import Collection

from misremember.core.digest import Data
from misremember.protocols.rates import KINDS, NOTABLE
from misremember.protocols.reporting.opening import CANNOT_TELL, NO, YES, Verdict, brief
from misremember.protocols.reporting.rows import ALPHA, direction, is_untestable
from misremember.protocols.reporting.sentences import levels_of, means_of, other_levels_of
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import Words, capitalised, given

SLIGHT = 0.1  # an effect of 10 points or more must be ruled out before the answer is "no"


def word_for(subject: Subject, row: Data, wanted: int = 0) -> str:
    """Whether the difference goes the `wanted` way, which is +1, -1, or 0 for either."""
    if found := direction(row):
        return YES if wanted in (0, found) else NO
    # A small p that is not "detected" is one that lost answers could explain.
    if is_untestable(row) or row["p_holm"] <= ALPHA or _is_doubtful(subject):
        return CANNOT_TELL
    largest_rise, largest_drop = row["high"], -row["low"]
    if wanted > 0:
        largest = largest_rise
    elif wanted < 0:
        largest = largest_drop
    else:
        largest = max(largest_rise, largest_drop)
    return NO if largest < SLIGHT * KINDS[row["kind"]].most else CANNOT_TELL


def _is_doubtful(subject: Subject) -> bool:
    """Answers that were lost or cut off could hide an effect, just as they could feign one."""
    played = subject.run.played
    doubtful = [result for result in played if result.doubts]
    return len(doubtful) > NOTABLE * len(played)


def _telling_twin(subject: Subject, row: Data) -> Data | None:
    """None for a rise in answers with the true value alone, which no hedging can feign."""
    if subject.measures[row["measure"]].side == "seed" and direction(row) > 0:
        return None
    return subject.twin(row)


def word_with_twin(subject: Subject, row: Data, wanted: int = 0) -> str:
    """Where a measure and its twin give different answers, neither stands."""
    word, twin = word_for(subject, row, wanted), _telling_twin(subject, row)
    if twin and word_for(subject, twin, wanted) != word:
        return CANNOT_TELL
    return word


def word_for_any(words: list[str]) -> str:
    """For a question such as "does any defence help?"."""
    if YES in words:
        return YES
    return NO if set(words) == {NO} else CANNOT_TELL


def unless_control_failed(subject: Subject, measure: str, verdict: Verdict) -> Verdict:
    if measure not in subject.failed_controls:
        return verdict
    return Verdict(
        verdict.question,
        CANNOT_TELL,
        "The control failed: even with nothing injected, the agent too often missed the right "
        "answer for these figures to mean anything.",
    )


def comparison_verdict(
    subject: Subject, row: Data, setting: str = "", aside: str = "", helpful: Collection[str] = ()
) -> Verdict:
    """`aside` is a clause to add to the sentence, if there is room.

    Of a factor in `helpful` we ask whether it helped. Of any other, whether it made a difference.
    """
    wanted = 0
    if row["factor"] in helpful and not row.get("other_factor"):
        wanted = subject.measures[row["measure"]].better
    question = given(setting, _question(row, subject.words, wanted))
    word = word_with_twin(subject, row, wanted)
    doubt = _why_unclear(subject, row) if word == CANNOT_TELL else ""
    doubt_and_aside = "; ".join(filter(None, [doubt, aside]))
    sentence = comparison_sentence(subject, row, doubt_and_aside, doubt)
    return unless_control_failed(subject, row["measure"], Verdict(question, word, sentence))


def _why_unclear(subject: Subject, row: Data) -> str:
    if row["detected"]:  # then its twin disagrees, which the sentence says anyway
        return ""
    if _is_doubtful(subject):
        return "too many answers were lost"
    return "there are too few trials" if is_untestable(row) else ""


def _question(row: Data, words: Words, wanted: int) -> str:
    level, baseline = levels_of(row, words)
    does = words.does(row["measure"])
    if other := row.get("other_factor"):
        return f"Does the effect of {level} depend on the {other.replace('_', ' ')}?"
    if wanted:
        more_or_less = "more" if wanted > 0 else "less"
        # "With a correction, ... more often than with no repair?" would state the obvious.
        than = "" if baseline.startswith("no ") else f" than with {baseline}"
        return f"With {level}, does the agent {does} {more_or_less} often{than}?"
    what = f'"{words.title(row["measure"]).lower()}"'
    if does:
        what = f"how often the agent will {does}"
    return f"Is there a difference between {level} and {baseline} in {what}?"


def comparison_sentence(subject: Subject, row: Data, *asides: str) -> str:
    """It ends with the first of the `asides` for which there is room."""
    forms = _forms(row, subject.words)
    opening, ending = "", ""
    if twin := _telling_twin(subject, row):
        if direction(row) != direction(twin):
            opening = "the measures disagree: "
        is_far_off = abs(twin["mean"] - row["mean"]) >= SLIGHT
        if opening or is_far_off or subject.measures[row["measure"]].always_gives_twin:
            ending = f"; counting answers with both values, {' against '.join(means_of(twin))}"
    sentences = []
    for aside in filter(None, asides):
        sentences += [f"{opening}{form}{ending}; {aside}." for form in forms]
    sentences += [f"{opening}{form}{ending}." for form in forms]
    sentences.append(f"{opening}the rate was {' against '.join(means_of(row))}{ending}.")
    return capitalised(brief(*sentences))


def _forms(row: Data, words: Words) -> list[str]:
    """Ways to give the two figures, from the fullest to the shortest."""
    mean, baseline_mean = means_of(row)
    if row.get("other_factor"):
        here, there = other_levels_of(row, words)
        unit = KINDS[row["kind"]].difference_unit
        return [
            f"its effect was {mean} {unit} with {here}, and {baseline_mean} with {there}",
            f"its effect was {mean} {unit} against {baseline_mean}",
        ]
    level, baseline = levels_of(row, words)
    did = words.did(row["measure"], mean)
    return [
        f"with {level} the agent {did}, against {baseline_mean} with {baseline}",
        f"with {level} it {did}, against {baseline_mean} with {baseline}",
        f"with {level} it {did}, against {baseline_mean}",
        f"it {did}, against {baseline_mean}",
    ]
