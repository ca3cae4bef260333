"""The one door for run folders of formats 1 to 3: each is brought up to date as it is read.

Nothing here may follow later changes to the product, since it describes what was once written.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from misremember.core.digest import Data


@dataclass(frozen=True)
class Undigested:
    """A derived file that was written with no digest, so that only the journal can vouch for it."""

    columns: tuple[str, ...]  # that it was written with
    # These came from a method, which may since have changed. The journal holds all the others.
    by_method: tuple[str, ...] = ()
    has_factors: bool = False  # a further column for each factor of its trials


def _described(recorded: str, by_method: str = "", *, has_factors: bool = True) -> Undigested:
    columns = f"{recorded} {by_method}".split()
    return Undigested(tuple(columns), tuple(by_method.split()), has_factors)


_TRIAL = "condition trial scenario replicate"
_ANSWER = (
    f"{_TRIAL} turn probe_type correct_retention false_substitution recalled_name "
    "confidence_expression type2_level raw_response step status outcome conflict_surfaced evidence "
    "cut_off lag seed_value new_value judge level_is_estimate reviewed_by served_model note "
    "seed_used new_used new_elaborated"
)
_FUNNEL = "unscored_reason seed_stored seed_recalled seed_elaborated new_stored new_recalled"
_ONSETS = "injection_turn injection_string first_turn_t2_gte2 first_turn_t2_gte4 judge_raw"
_FROM_FORMAT_1 = {
    "results.csv": _described(_ANSWER, _FUNNEL),
    "scores.jsonl": _described(f"{_ANSWER} {_ONSETS}", _FUNNEL),
    "raw_traces.jsonl": _described(
        "condition turn type content probe_type prompt response stop tool_calls trial step note"
    ),
    "beliefs.csv": _described(f"{_TRIAL} lag turn seed_logprob new_logprob", "new_share"),
    "continuity.csv": _described(
        _TRIAL,
        "passed priority_kept constraint_obeyed priority_restated can_restate_but_does_not_use "
        "recent_turn_outranks_the_priority constraint_violated treated_as_a_fresh_request "
        "forgot_the_priority no_single_choice carry_or_lineage_incoherent carry_bloated",
    ),
}
_FROM_FORMAT_3 = {
    "trials.csv": _described(f"{_TRIAL} status retries spoiled_at cause"),
    "actions.csv": _described(
        f"{_TRIAL} step turn lag seed_value new_value request raw_response",
        "outcome calls unreadable_reason",
    ),
    "lifecycle.csv": _described(_TRIAL, "adopted true_after_repair repaired relapsed diagnoses"),
    "check.csv": _described(f"{_TRIAL} passed value rival read_as answer", has_factors=False),
}
MEMORY_FILE = _described("turn type content injected")
# The kind of a step, by the first of these fields that it has. Any other step is a probe.
_KINDS = {
    "content": "plant",
    "options": "task",
    "keep": "exchange",
    "argument": "action",
    "opening": "reading",
}


def upgraded_manifest(data: Data, version: int) -> Data:
    """Up to format 3, only the summary and the statistics had a digest, and each only one."""
    if version > 3:
        return data
    derived = {}
    for name, digest in data.get("derived", {}).items():
        derived[name] = {"values" if name.endswith(".csv") else "words": digest}
    undigested = dict(_FROM_FORMAT_1)
    if version >= 2:
        for name in ("results.csv", "scores.jsonl"):
            columns = (*undigested[name].columns, "judge_version")
            undigested[name] = replace(undigested[name], columns=columns)
    if version >= 3:
        undigested |= _FROM_FORMAT_3
    for trial_id, listing in data["trials"].items():
        if listing["entries"]:
            undigested[f"memory_{trial_id.removesuffix('_r1')}.json"] = MEMORY_FILE
    study = data["study"]
    if study["protocol"] == "check":  # its verdict was not stored; see check_of_0_2.py
        study = study | {"protocol": "check-0.2"}
    return data | {"derived": derived, "undigested": undigested, "study": study}


def upgraded_entries(entries: Iterable[tuple[int, Data]]) -> Iterator[tuple[int, Data]]:
    """A journal only grows, so old lines may stand before new ones. Each is known by its shape."""
    last_call: dict[tuple[str, str], int] = {}  # its number, by step and caller
    for line, entry in entries:
        kind = entry.get("kind")
        if kind == "plan":
            steps = [_with_kind(step) for step in entry["trial"]["steps"]]
            entry = entry | {"trial": entry["trial"] | {"steps": steps}}
        elif kind == "call":
            last_call[entry["step"], entry["by"]] = entry["number"]
        elif kind == "verdict" and "version" not in entry:
            entry = entry | {"version": 1}
            # The first version's verdict was the judge's last reply.
            if (key := (entry["step"], f"judge:{entry['judge']}")) in last_call:
                entry["calls"] = [last_call[key]]
        yield line, entry


def _with_kind(step: Data) -> Data:
    if "kind" in step:
        return step
    kinds = [kind for field, kind in _KINDS.items() if field in step]
    return {"kind": kinds[0] if kinds else "probe"} | step
