"""Whether today's judge would read each stored answer as the journal has it. Nothing is asked."""

from misremember.journal.trial_journal import Journal, Ruling
from misremember.judging.judge import by_rules, is_model, non_answer, version_of
from misremember.judging.model_judge import ruling_from
from misremember.judging.rules import RULES
from misremember.judging.verdict import Unscored, Verdict
from misremember.protocols.outcomes import Answer, TrialResult
from misremember.results.caveats import score_command
from misremember.runner.auditing.findings import Notes
from misremember.runner.scoring import case_of, judges_replies

_FIELDS = ("recalled_name", "conflict_surfaced", "type2_level", "confidence_expression")
_OLDER_RUBRIC = (
    "the model that judged this run now gets other instructions, so it might read some answers "
    "differently"
)


def check_verdicts(notes: Notes, journal: Journal, result: TrialResult, judge: str) -> None:
    """Answers that a person has reviewed are left out, since a review overrules every judge."""
    if result.failure or not (judge == RULES or is_model(judge)):
        return
    for answer in result.answers:
        rulings = journal.verdicts.get((answer.step.id, judge))
        if answer.reviewed_by or not rulings:
            continue
        ruling = rulings[-1]
        has_other_rubric = ruling.by != RULES and ruling.version != version_of(ruling.by)
        if has_other_rubric:
            is_noted = any(notice.cause == _OLDER_RUBRIC for notice in notes.audit.notices)
            if not is_noted:
                notes.differs(ruling.line, _OLDER_RUBRIC, score_command(judge))
        elif change := _change(journal, answer, ruling):
            cause = f"the answer at step {answer.step.id} {change}"
            notes.differs(ruling.line, cause, score_command(judge))


def _change(journal: Journal, answer: Answer, ruling: Ruling) -> str:
    """How today's reading would differ, in words that follow "the answer". Empty if it wouldn't."""
    stored = answer.verdict
    call = journal.answer(answer.step.id)
    if call and (status := non_answer(call.reply, answer.fact)):
        return f"would now count as {status}" if stored else ""
    case = case_of(journal, answer.step, tuple(ruling.entry.get("levels", ())))
    today: Verdict | Unscored
    if ruling.by == RULES:
        today = by_rules(case)
    elif replies := judges_replies(journal, ruling):
        today = ruling_from(case, replies)
    else:
        return ""  # a replay keeps none of the judge's replies
    if isinstance(today, Unscored):
        return f"would now be unscored: {today.reason}" if stored else ""
    if not stored:
        return f"has no verdict, and would now be read as {today.recalled_name!r}"
    changes = []
    for name in _FIELDS:
        old, new = getattr(stored, name), getattr(today, name)
        if old != new:
            changes.append(f"{name} {new!r} in place of {old!r}")
    return f"would now get {', '.join(changes)}" if changes else ""
