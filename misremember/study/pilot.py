"""Applies the environment variables to the pilot's design."""

from dataclasses import replace
from pathlib import Path

from misremember.core.errors import InputError
from misremember.core.trial import MOCK, AgentSpec, Experiment, ModelSpec
from misremember.journal.folder import MANIFEST, safe_name
from misremember.protocols import PilotDesign
from misremember.study.variables import MAX_TRIALS, Variables

DEFAULT_NAME = PilotDesign.published_name


def pilot_experiment(
    design: PilotDesign, model: ModelSpec, variables: Variables, replicates: int | None = None
) -> Experiment:
    asked = [name.strip() for name in variables.text("CONDITIONS").split(",") if name.strip()]
    conditions = design.chosen(asked)
    replicates = variables.count("REPLICATES", MAX_TRIALS // len(conditions), replicates) or 1
    agent = AgentSpec(model, variables.view() or "labelled")
    experiment = design.experiment(conditions, agent, replicates)
    for warning in design.warnings(conditions):
        variables.notify(warning)
    # A mock's results must not lie in a folder that is named after a real model.
    is_mock = model.provider == MOCK and design.name == DEFAULT_NAME
    name = variables.text("RUN_NAME") or ("mock" if is_mock else design.name)
    return replace(experiment, name=safe_name(name, "RUN_NAME"))


def last_folder(name: str, variables: Variables) -> Path:
    """The folder of the latest run of the pilot under this name, or of its mock run."""
    if given := variables.text("RUN_NAME"):
        names = [given]
    elif name == DEFAULT_NAME:
        names = [name, "mock"]
    else:
        names = [name]
    folders = list(dict.fromkeys(variables.folder(name) for name in names))
    written = [folder for folder in folders if (folder / MANIFEST).is_file()]
    if not written:
        places = " or ".join(map(str, folders))
        raise InputError(f"there is no run in {places}; name a folder, or run run_experiment.py")
    return max(written, key=lambda folder: (folder / MANIFEST).stat().st_mtime)
