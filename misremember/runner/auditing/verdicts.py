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
_OLDER = (
    "the model that judged this run now gets other instructions, so it might read some answers "
    "differently"
)


def check_verdicts(notes: Notes, journal: Journal, result: TrialResult, judge: str) -> None:
    """A person's decision overrules every judge, so it is left out."""
    if result.failure or not (judge == RULES or is_model(judge)):
        return
    for answer in result.answers:
        rulings = journal.verdicts.get((answer.step.id, judge))
        if answer.reviewed_by or not rulings:
            continue
        if rulings[-1].by != RULES and rulings[-1].version != version_of(rulings[-1].by):
            if not any(notice.cause == _OLDER for notice in notes.audit.notices):
                notes.differs(rulings[-1].line, _OLDER, score_command(judge))
        elif change := _change(journal, answer, rulings[-1]):
            cause = f"the answer at step {answer.step.id} {change}"
            notes.differs(rulings[-1].line, cause, score_command(judge))


def _change(journal: Journal, answer: Answer, ruling: Ruling) -> str:
    stored, call = answer.verdict, journal.answer(answer.step.id)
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
