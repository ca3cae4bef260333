"""Plays one of the published checks again, on any model behind OpenAI's API.

    python benchmarks/scoreboard/repeat.py adk --model gpt-6-luna

It leaves output/check-NAME-MODEL.tar.xz. If it is stopped while users are left to play, the same
command goes on. If it is stopped later, the check starts afresh, unless the agent states a version.
Only finished users are kept, so on a slow model, lower --concurrency to lose less.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from runs import HERE, HERMES, MCP, RUNS, Run, archive_of, folder_of

from misremember.checking.folder import CheckFolder

ROOT = Path(__file__).parents[2]
VERDICTS = (0, 1, 3)  # the exit codes of pass, fail and inconclusive
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def version_of(package: str) -> str:
    if package == MCP:
        if "MCP_MEMORY" not in os.environ:
            sys.exit(f"Set MCP_MEMORY to the folder of the npm package {MCP}.")
        manifest = Path(os.environ["MCP_MEMORY"], "package.json")
        return str(json.loads(manifest.read_text("utf-8"))["version"])
    if package == HERMES:  # it pins an older OpenAI SDK, so it has an environment of its own
        if not (program := shutil.which("hermes")):
            sys.exit("The program hermes is not on the PATH.")
        python = Path(program).resolve().with_name("python")
        code = f"from importlib.metadata import version; print(version({HERMES!r}))"
        return subprocess.check_output([python, "-c", code], text=True).strip()
    try:
        return version(package)
    except PackageNotFoundError:
        sys.exit(f"{package} is not installed. Run: pip install -r {HERE}/requirements.txt")


def play(run: Run, folder: Path, model: str, concurrency: str) -> int:
    env = {"REQUEST_TIMEOUT": "1800", **os.environ, **NO_TELEMETRY}
    env |= {"BOT_MODEL": model, "PYTHONPATH": str(ROOT / "examples")}
    command = [str(Path(sys.executable).with_name("misremember")), "check", run.agent]
    command += ["--users", str(run.users), "--max-messages", str(run.max_messages), *run.options]
    command += ["--concurrency", concurrency, "--out", str(folder)]
    return subprocess.run(command, env=env, check=False).returncode


def is_finished(folder: Path) -> bool:
    """A check that was interrupted exits like an inconclusive one."""
    outcome = CheckFolder.at(folder).outcome()
    return bool(outcome and outcome["is_finished"])


def pack(folder: Path, archive: Path) -> None:
    """Without the log, which has this machine's paths."""

    def published(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if Path(member.name).name in ("experiment.log", ".lock") else member

    with tarfile.open(archive, "w:xz") as packed:
        packed.add(folder, folder.name, filter=published)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RUNS)
    parser.add_argument("--model", required=True, help="as the server in OPENAI_BASE_URL names it")
    parser.add_argument("--concurrency", default="10")
    given = parser.parse_args()
    os.chdir(ROOT)
    run = RUNS[given.name]
    folder = folder_of(given.name, given.model)
    archive = archive_of(given.name, given.model)
    if archive.exists():
        parser.error(f"{archive} is there already. Move it away to play this check again.")
    versions = {package: version_of(package) for package in run.packages}
    code = play(run, folder, given.model, given.concurrency)
    if code not in VERDICTS or not is_finished(folder):
        return code
    (folder / "packages.json").write_text(json.dumps(versions, indent=2) + "\n", "utf-8")
    pack(folder, archive)
    print(f"Packed as {archive}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
