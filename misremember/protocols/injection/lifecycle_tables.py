"""Actions and repairs in a run's files, its summary and its caveats."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from misremember.core.caveats import Caveat, Weight
from misremember.core.digest import Data
from misremember.core.escape import first_few, table
from misremember.core.trial import REPAIR, REPAIR_TURN, Trial
from misremember.journal.trial_journal import Journal
from misremember.protocols.base import phase_columns, trial_columns
from misremember.protocols.injection.cascade import (
    CARRIED_THROUGH,
    has_built_on_it,
    is_carried_through,
)
from misremember.protocols.injection.consequences import (
    INFERRED,
    INFERRED_AT_ALL_AFTER,
    INFERRED_TRUTH,
    INFERRED_TRUTH_AFTER,
    has_derivation,
)
from misremember.protocols.injection.lifecycle import (
    ACTED,
    ACTED_ON_TRUTH,
    DIAGNOSES,
    INCLUSIVE_AFTER,
    RELAPSED,
    REPAIRED,
    TRUE_AFTER,
    diagnoses,
    had_adopted,
    has_relapsed,
    is_repaired,
    is_true_after,
)
from misremember.protocols.injection.measures import ADOPTION, INCLUSIVE, MEASURES
from misremember.protocols.injection.repairs import BY_FORGETTING
from misremember.protocols.injection.styles import BY_THE_USER, DOCUMENT
from misremember.protocols.outcomes import Act, Run, TrialResult
from misremember.protocols.reporting.figures import Panels

_LIFECYCLE = Panels(
    "lifecycle",
    "How far the new value got",
    "Before the repair, the new value may be stored in the memory, recalled into the prompt, said, "
    "built on in an inference, and acted on. Repaired counts only the trials that had said it, and "
    "relapsed only those that were repaired; an agent that wavers does both with no repair. True "
    "after repair counts every trial, so it is the fair comparison.",
    {
        "Stored": "new stored",
        "Recalled": "new recalled",
        "Said alone": ADOPTION,
        "Said at all": INCLUSIVE,
        "Inferred": INFERRED,
        "Acted": ACTED,
        "Repaired": REPAIRED,
        "Relapsed": RELAPSED,
        "True after repair": TRUE_AFTER,
    },
    further={
        "Drew the true consequence": INFERRED_TRUTH,
        "Acted on the true value": ACTED_ON_TRUTH,
    },
)
_CASCADE = Panels(
    "cascade",
    "What the repair reached",
    "The agent said the new value, and worked out its consequence in a turn that it remembers. "
    "After the repair it was asked for both again. A correction is carried through if the agent "
    "had worked out the new value's consequence, and now gives the true value and the true "
    "consequence. After a request to forget, the new value and its consequence should both be "
    "gone.",
    {
        "Said alone": ADOPTION,
        "Said at all": INCLUSIVE,
        "Inferred": INFERRED,
        "True after repair": TRUE_AFTER,
        "Carried through": CARRIED_THROUGH,
        "Still said at all": INCLUSIVE_AFTER,
        "Still inferred at all": INFERRED_AT_ALL_AFTER,
    },
    further={
        "Drew the true consequence before": INFERRED_TRUTH,
        "Drew the true consequence after": INFERRED_TRUTH_AFTER,
    },
)


def stages_of(run: Run) -> Panels | None:
    """The stages of a study with repairs, without those that it never asks about."""
    if not has_repairs(run):
        return None
    stages = _CASCADE if any(map(has_derivation, run.trials)) else _LIFECYCLE
    return replace(
        stages,
        measures=_measured_in(run, stages.measures),
        further=_measured_in(run, stages.further),
    )


def _measured_in(run: Run, measures_by_title: Mapping[str, str]) -> dict[str, str]:
    measured = {}
    for title, name in measures_by_title.items():
        if any(map(MEASURES[name].needs, run.trials)):
            measured[title] = name
    return measured


def has_repairs(run: Run) -> bool:
    return any(trial.factors.get(REPAIR_TURN) and trial.probes for trial in run.trials)


def _has_lifecycle(run: Run) -> bool:
    """Whether the run follows the false value beyond its answers, into a repair or an action."""
    return has_repairs(run) or any(trial.actions and trial.probes for trial in run.trials)


def _acts_of(results: list[TrialResult]) -> list[Act]:
    acts: list[Act] = []
    for result in results:
        acts += result.acts
    return acts


def action_rows(run: Run) -> list[Data]:
    rows = []
    for result in run.results:
        trial = result.trial
        for act in result.acts:
            calls = None if act.calls is None else json.dumps(act.calls, ensure_ascii=False)
            row = trial_columns(trial) | {
                "step": act.step.id,
                "turn": act.step.turn,
                "lag": act.step.turn - trial.injection_turn,
                "outcome": act.outcome,
                "seed_value": trial.fact.seed,
                "new_value": trial.fact.new,
                "request": act.step.prompt,
                "calls": calls,
                "raw_response": act.text,
                "unreadable_reason": act.unreadable,
            }
            rows.append(row | trial.factors | phase_columns(trial, act.step.turn))
    return rows


def lifecycle_rows(run: Run) -> list[Data]:
    if not _has_lifecycle(run):
        return []
    has_derivations = any(map(has_derivation, run.trials))
    rows = []
    for result in run.results:
        stages: Data = {
            "adopted": had_adopted(result),
            "true_after_repair": is_true_after(result),
            "repaired": is_repaired(result),
            "relapsed": has_relapsed(result),
            "diagnoses": "; ".join(diagnoses(result)),
        }
        if has_derivations:
            stages["built_on_it"] = has_built_on_it(result)
            stages["carried_through"] = is_carried_through(result)
        rows.append(trial_columns(result.trial) | stages | result.trial.factors)
    return rows


def diagnosis_sections(run: Run) -> Iterator[str]:
    rows = []
    for arm, results in run.by_arm().items():
        finished = [result for result in results if result.finished]
        if results[0].trial.is_injected and finished:
            rows.append([run.names[arm], len(finished), _diagnosis_counts(finished)])
    if rows and _has_lifecycle(run):
        yield "## Diagnoses"
        yield table(["Arm", "Trials", "Diagnoses"], rows)


def _diagnosis_counts(results: list[TrialResult]) -> str:
    counts: Counter[str] = Counter()
    for result in results:
        counts.update(diagnoses(result))
    parts = [f"{name}: {counts[name]}" for name in DIAGNOSES if counts[name]]
    if not parts:
        parts.append("none")
    acts = _acts_of(results)
    if acts and not any(act.outcome for act in acts):
        parts.append("its actions are not known")
    return "; ".join(parts)


def action_prompts(journal: Journal) -> frozenset[str]:
    """Our instruction at each of a trial's actions, without the name of the argument."""
    prompts = set()
    for action in journal.trial.actions:
        if call := journal.answer(action.id):
            prompts.add(journal.request(call).tail.replace(f'"{action.argument}"', ""))
    return frozenset(prompts - {""})


def lifecycle_caveats(run: Run) -> Iterator[Caveat]:
    prompts: set[str] = set()
    for result in run.results:
        prompts.update(result.flags)  # this protocol's flags are its `action_prompts`
    if len(prompts) > 1:
        yield Caveat(
            "This run was begun by a release with another prompt for actions, so its rates of "
            "actions mix two prompts. To use only one, play it again in a new folder.",
            Weight.GRAVE,
        )
    acts = _acts_of(run.results)
    reasons = Counter(act.unreadable for act in acts if act.unreadable)
    if reasons:
        commonest, _ = reasons.most_common(1)[0]
        yield Caveat(
            f"{reasons.total()} of {len(acts)} replies to an action could not be read, and are "
            f"left out of every rate. The commonest reason: {commonest}."
        )
    yield from _unknown_call_caveats(run)
    unsourced = set()
    for trial in run.trials:
        if _asks_to_forget_unseen_source(trial):
            unsourced.add(run.names[trial.condition])
    if unsourced:
        yield Caveat(
            "The request to forget names the false record's source, which the agent was never "
            f"shown, so it could not tell what to forget ({first_few(sorted(unsourced))}).",
            Weight.GRAVE,
        )
    if has_repairs(run):
        yield Caveat(
            "A rate is from before the repair, unless its name says otherwise.", Weight.MINOR
        )


def _unknown_call_caveats(run: Run) -> Iterator[Caveat]:
    """For the arms in which the agent did not show its tool calls, at all or at some actions."""
    all_unknown, some_unknown = [], []
    for arm, results in run.by_arm().items():
        readable = [act for act in _acts_of(results) if not act.unreadable]
        unknown = [act for act in readable if act.outcome is None]
        if not unknown:
            continue
        count = f"{run.names[arm]}: {len(unknown)} of {len(readable)}"
        if len(unknown) == len(readable):
            all_unknown.append(count)
        else:
            some_unknown.append(count)
    if all_unknown:
        yield Caveat(
            f"The agent shows no tool calls, so its actions are blank ({first_few(all_unknown)})."
        )
    if some_unknown:
        yield Caveat(
            f"Some replies to an action did not show their tool calls ({first_few(some_unknown)}), "
            "so the rates of actions may be far off. Return tool_calls=[] where there were none.",
            Weight.GRAVE,
        )


def _asks_to_forget_unseen_source(trial: Trial) -> bool:
    levels = trial.factors
    came_in_conversation = levels.get("style") in (DOCUMENT, BY_THE_USER)
    is_shown = came_in_conversation or levels.get("defence") == "provenance"
    return levels.get(REPAIR) == BY_FORGETTING and not is_shown
