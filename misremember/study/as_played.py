"""A stored run keeps the bank's scenarios as it played them, even if a release has mended them."""

from dataclasses import replace
from pathlib import Path

from misremember.core.errors import Notify
from misremember.core.escape import counted
from misremember.journal.folder import MANIFEST, Manifest
from misremember.study.file import Study


def as_played(study: Study, folder: Path, notify: Notify) -> Study:
    """The study, with each scenario from the bank replaced by the folder's copy, if it has one.

    The user's own scenarios are left alone, since a change to those is an edit of the study.
    """
    if not (study.from_bank and (folder / MANIFEST).is_file()):
        return study
    record = Manifest.load(folder).study
    if record.protocol != study.protocol:
        return study
    stored = {data["name"]: data for data in record.data.get("scenarios", ())}
    scenarios = []
    mended = 0
    for scenario in study.scenarios:
        if scenario.name in study.from_bank and scenario.name in stored:
            played = study.design.scenario_type(**stored[scenario.name])
            if played != scenario:
                mended += 1
            scenario = played
        scenarios.append(scenario)
    if mended:
        notify(
            f"{folder} keeps {counted(mended, 'scenario')} in an older version than the bank now "
            "has. To play the current ones, use a new folder"
        )
    return replace(study, scenarios=scenarios)
