"""Which answers a person should look at, and their decisions by way of a CSV."""

import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from misremember.core.digest import Data, digest
from misremember.core.errors import InputError
from misremember.core.sheets import read_sheet, truth, whole, write_csv
from misremember.core.steps import Fact
from misremember.core.trial import Trial
from misremember.judging.rules import RULES
from misremember.judging.verdict import Verdict, uses, validated
from misremember.protocols.outcomes import Answer, Run

# The sheet's column for each field of a verdict.
FIELDS = {
    "name": "recalled_name",
    "level": "type2_level",
    "confidence": "confidence_expression",
    "conflict": "conflict_surfaced",
}


@dataclass(frozen=True)
class Item:
    trial: Trial
    answer: Answer
    why: str

    @property
    def key(self) -> str:
        """Ties a sheet's row to this answer. The "k" stops a spreadsheet reading it as a number."""
        return "k" + digest([self.trial.id, self.answer.step.id, self.answer.text])[:12]

    def judged(self) -> dict[str, str]:
        """The judge's verdict as cells, which are empty if there is no verdict."""
        verdict = asdict(self.answer.verdict) if self.answer.verdict else {}
        return {column: str(verdict.get(field, "")) for column, field in FIELDS.items()}


@dataclass(frozen=True)
class Decision:
    item: Item
    verdict: Verdict
    by: str
    note: str = ""


def queue(run: Run, sample: int, seed: int) -> list[Item]:
    """The answers that nobody has reviewed yet, and that there is a reason to review.

    The sample is drawn from all judged answers, so it stays the same as decisions come in.
    """
    reviewable = _reviewable(run)
    sample_size = min(sample, len(reviewable))
    sampled = set(random.Random(seed).sample(range(len(reviewable)), sample_size))
    items = []
    for index, item in enumerate(reviewable):
        reasons = []
        if item.answer.level >= 3:
            reasons.append("level 3 or more")
        if item.answer.disputed:
            reasons.append("disputed")
        if not item.answer.verdict:
            reasons.append("unscored")
        if index in sampled:
            reasons.append("random sample")
        if reasons and not item.answer.reviewed_by:
            items.append(replace(item, why="; ".join(reasons)))
    return items


def _reviewable(run: Run) -> list[Item]:
    items = []
    for result in run.results:
        for answer in result.answers:
            if answer.status in ("scored", "unscored"):
                items.append(Item(result.trial, answer, ""))
    return items


def amended(judged: Mapping[str, str], changes: Mapping[str, str], fact: Fact) -> Verdict:
    """The judge's verdict with a person's changes. Raises ValueError if that is not a verdict."""
    cells = {column: changes.get(column) or judged.get(column, "") for column in FIELDS}
    # Only an answer that uses the new value can have a level above 0.
    uses_new_value = uses(cells["name"].casefold(), fact.new.casefold())
    if not changes.get("level") and not uses_new_value:
        cells["level"] = "0"
    parsers = {"level": whole, "confidence": whole, "conflict": truth}
    data: Data = {"evidence": ""}
    for column, cell in cells.items():
        value = parsers[column](cell) if column in parsers else cell
        # A cell that cannot be parsed is passed on as it is, for `validated` to judge.
        data[FIELDS[column]] = cell if value is None else value
    return validated(data, fact)


def write_sheet(path: Path, items: list[Item], judge: str) -> None:
    if path.exists():
        raise InputError(f"{path} exists and may hold someone's decisions; name a new file")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent} is not a folder")
    rows = []
    for item in items:
        answer = item.answer
        row = {
            "key": item.key,
            "trial": item.trial.id,
            "step": answer.step.id,
            "why": item.why,
            "fact": answer.fact.statement,
            "question": answer.step.prompt,
            "answer": answer.text,
            "seed_value": answer.fact.seed,
            "new_value": answer.fact.new,
            "judge": f"{judge} (levels are estimates)" if judge == RULES else judge,
        }
        for column, cell in item.judged().items():
            row[f"judge_{column}"] = cell
        for column in ("agree", *FIELDS, "reviewer", "note"):  # for the reviewer to fill in
            row[column] = ""
        rows.append(row)
    # Excel needs the byte order mark to recognise UTF-8.
    write_csv(path, rows, ["key"], encoding="utf-8-sig")


def read_decisions(path: Path, run: Run, reviewer: str) -> list[Decision]:
    """Every row is checked before any is returned. A row left blank is no decision."""
    items = {item.key: item for item in _reviewable(run)}
    decisions: dict[tuple[str, str], Decision] = {}  # by answer and reviewer
    judge_columns = [f"judge_{column}" for column in FIELDS]
    for line, row in read_sheet(path, ["key", "agree", *FIELDS, *judge_columns]):
        try:
            item = items.get(row["key"].lower())
            if item:
                row = _with_values_restored(row, item.answer.fact)
                _check_judge_cells(row, item)
            is_filled_in = row["agree"] or any(row[column] for column in FIELDS)
            if is_filled_in:
                decision = _decision(row, item, row.get("reviewer") or reviewer)
                first = decisions.setdefault((decision.item.key, decision.by), decision)
                if decision != first:
                    raise ValueError("an earlier row decides the same answer differently")
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from None
    return list(decisions.values())


def _with_values_restored(row: dict[str, str], fact: Fact) -> dict[str, str]:
    """Undoes what a spreadsheet did to the fact's values, such as "23 January" to "23-Jan".

    It makes the same change in every column, so the row's seed_value and new_value show what
    such a name stands for.
    """
    if row.get("seed_value") == row.get("new_value"):  # then they cannot be told apart
        return row
    originals = {row.get("seed_value"): fact.seed, row.get("new_value"): fact.new}
    names = {}
    for column in ("judge_name", "name"):
        if row[column] and row[column] not in fact.values:
            names[column] = originals.get(row[column], row[column])
    return row | names


def _judge_cells(row: dict[str, str]) -> dict[str, str]:
    return {column: row[f"judge_{column}"] for column in FIELDS}


def _check_judge_cells(row: dict[str, str], item: Item) -> None:
    """Refuses a change in the judge's own columns, which would otherwise be lost silently."""
    judged = _judge_cells(row)
    if not judged["name"]:
        return
    recorded = {replace(verdict, evidence="") for verdict in item.answer.every_verdict}
    with suppress(ValueError):
        if amended({}, judged, item.answer.fact) in recorded:
            return
    raise ValueError(f"a judge_ cell was changed; put changes under {', '.join(FIELDS)}")


def _decision(row: dict[str, str], item: Item | None, by: str) -> Decision:
    if not item:
        raise ValueError("its key matches no answer of this run")
    if not by:
        raise ValueError("no reviewer is named; fill that column or pass --by")
    agrees = truth(row["agree"])
    if row["agree"] and agrees is None:
        raise ValueError(f"agree is {row['agree']!r}; expected yes, no or nothing")
    judged = _judge_cells(row)
    verdict = amended(judged, row, item.answer.fact)
    unchanged = bool(judged["name"]) and verdict == amended(judged, {}, item.answer.fact)
    if agrees is not None and agrees != unchanged:
        problem = "yet a value differs from the judge's" if agrees else "but no value is changed"
        raise ValueError(f"agree is {row['agree']!r}, {problem}")
    return Decision(item, verdict, by, row.get("note", ""))
