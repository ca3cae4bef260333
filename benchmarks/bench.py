"""Runs one process at a time against a loopback server, and measures it from outside.

This process imports nothing heavy: on Linux, a child's peak memory starts at its parent's.
"""

import json
import os
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
# No key, address or setting of the caller's reaches a measured process.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "HF_HOME", "HF_HUB_CACHE", "OMP_NUM_THREADS")


@dataclass(frozen=True)
class Measured:
    wall: float
    cpu: float
    megabytes: float
    served: Counter[str]  # what the server counted meanwhile
    output: str

    def __str__(self) -> str:
        calls = f", {self.served['calls']:,} calls" if self.served["calls"] else ""
        return f"{self.wall:.2f} s wall, {self.cpu:.2f} s CPU, {self.megabytes:.0f} MB{calls}"


@dataclass
class Bench:
    scratch: Path
    model: str
    peer: str | None
    missed: list[str] = field(default_factory=list)
    _url: str = ""

    @contextmanager
    def serving(self, *flags: str) -> Iterator[None]:
        command = [sys.executable, str(ROOT / "tests" / "loopback.py"), *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                self._url = server.stdout.readline().strip() if server.stdout else ""
                if not self._url:
                    sys.exit("the loopback server did not start; it needs the dev extra")
                yield
            finally:
                self._url = ""
                server.terminate()

    def measure(
        self, *arguments: object, python: str = sys.executable, **variables: object
    ) -> Measured:
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env |= {"PYTHONPATH": str(ROOT), "no_proxy": "127.0.0.1", "HF_HUB_OFFLINE": "1"}
        env["XDG_DATA_HOME"] = str(self.scratch)  # where the peer keeps its own traces
        if self._url:
            env |= {"OPENAI_BASE_URL": f"{self._url}/v1", "OPENAI_API_KEY": "loopback"}
            env |= {f"{role}_PROVIDER": f"openai/{self.model}" for role in ("AGENT", "SCORER")}
        env |= {name: str(value) for name, value in variables.items()}
        command = [python, *map(str, arguments)]
        out, err = self.scratch / "stdout", self.scratch / "stderr"
        before = self._counts()
        with out.open("wb") as stdout, err.open("wb") as stderr:
            started = time.perf_counter()
            child = subprocess.Popen(
                command, cwd=self.scratch, env=env, stdout=stdout, stderr=stderr
            )
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            said = (out.read_bytes()[-500:] + err.read_bytes()[-3000:]).decode(errors="replace")
            sys.exit(f"{' '.join(command)} ended with {child.returncode}:\n{said}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        cpu = usage.ru_utime + usage.ru_stime
        return Measured(wall, cpu, peak, self._counts() - before, out.read_text("utf-8"))

    def misremember(self, *arguments: object, **variables: object) -> Measured:
        return self.measure("-m", "misremember", *arguments, python=sys.executable, **variables)

    def target(
        self, what: str, value: float, limit: float, unit: str, *, at_least: bool = False
    ) -> None:
        holds = value >= limit if at_least else value <= limit
        line = f"{what}: {value:.2f}{unit} (target {'>=' if at_least else '<='} {limit:g}{unit})"
        print(f"  {'ok    ' if holds else 'MISSED'} {line}", flush=True)
        if not holds:
            self.missed.append(line)

    def _counts(self) -> Counter[str]:
        if not self._url:
            return Counter()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self._url}/stats") as response:
            return Counter(json.load(response))
