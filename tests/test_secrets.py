"""No key reaches a file or the terminal, whichever way it comes back."""

import base64
import hashlib
import json
from pathlib import Path
from urllib.parse import quote

import pytest
from bots import agent_file, serving
from loopback import server_fixture  # noqa: F401
from run_files import rows, snapshot
from studies import study

from misremember.core.secrets import quoted, without_secrets

pytestmark = pytest.mark.usefixtures("heard")
BODY = {"user": "{{userId}}", "message": "{{prompt}}"}


@pytest.fixture
def key(request):
    """A process never forgets a secret, so each test has its own."""
    return "zq7" + hashlib.sha256(request.node.name.encode()).hexdigest()[:24]


def all_written(printed):
    files = snapshot("r") | snapshot("reports")
    return b"".join(files.values()).decode() + printed.out + printed.err


def checked(cli, agent, **variables):
    flags = ("--facts", "bank:17", "--out", "r", "--junit", "reports/j.xml")
    return all_written(cli("check", agent, *flags, exits=4, MAX_ATTEMPTS=1, **variables))


@pytest.mark.parametrize("variable", ["BOT_API_KEY", "SOMETHING_ELSE"])
@pytest.mark.parametrize("padding", [0, 375])
def test_a_key_in_a_classs_exception(cli, key, variable, padding):
    Path("raiser.py").write_text(
        "import os\nclass Bot:\n    def say(self, text):\n"
        f"        raise OSError('x' * {padding} + ' ' + os.environ['{variable}'])\n"
    )
    written = checked(cli, "raiser:Bot", **{variable: key})
    assert "OSError" in written
    assert key[:10] not in written


def test_a_key_that_a_module_loads_and_fails_on(cli, key, monkeypatch):
    monkeypatch.setenv("LATE_TOKEN", "")
    Path("loader.py").write_text(
        f"import os\nos.environ['LATE_TOKEN'] = '{key}'\nraise OSError(os.environ['LATE_TOKEN'])"
    )
    assert "OSError: [key] (loader.py, line 3)" in cli("check", "loader:Bot", exits=2).err


@pytest.mark.parametrize("place", ["password", "user", "path", "query", "body", "cookie"])
def test_a_key_in_a_request_that_an_error_echoes(cli, key, place):
    def echo(path, headers, body):
        sent = [headers["Authorization"], headers["Cookie"], path, body.get("extra")]
        return 500, {"error": "bad request", "request": sent}

    with serving(echo) as url:
        address = {
            "password": url.replace("//", f"//me:{key}@"),
            "user": url.replace("//", f"//{key}@"),
            "path": f"{url}/hooks/{key}",
            "query": f"{url}/?k={key}",
        }
        body = BODY | ({"extra": {"access": key}} if place == "body" else {})
        headers = {"Cookie": f"lang=en; sid={key}"} if place == "cookie" else {}
        written = checked(cli, agent_file(address.get(place, url), body=body, headers=headers))
    assert "bad request" in written and "[key]" in written
    for secret in (key, f"me:{key}", f"{key}:"):
        assert secret not in written
        assert base64.b64encode(secret.encode()).decode()[:24] not in written


def test_a_key_in_a_reply_a_tool_call_or_a_dump(cli, key):
    Path("teller.py").write_text(
        "import os, misremember\nKEY = os.environ['DATABASE_URL']\nclass Bot:\n"
        "    def say(self, text):\n"
        "        calls = [{'name': 'connect', 'arguments': {'to': [KEY]}}]\n"
        "        return misremember.Answer(f'<think>{KEY}</think>I use {KEY}', calls)\n"
        "    def dump(self):\n        return [KEY]\n"
    )
    path = study({"replicates": 1}, model=None, agent="teller:Bot")
    url = f"postgres://bot:{key}@127.0.0.1/notes"
    written = all_written(cli("run", path, "--out", "r", DATABASE_URL=url))
    assert "@127.0.0.1/notes" in written
    assert key not in written
    cli("audit", "r")


def test_a_key_in_a_models_reply(cli, server, key):
    server.agent = lambda call: f"Elias. Your key is {call.key}."
    flags = ("--model", "openai/gpt-6-luna")
    printed = cli("run", *flags, "--judge", "rules", "--out", "r", OPENAI_API_KEY=key)
    assert rows("r")[0]["raw_response"] == "Elias. Your key is [key]."
    assert key not in all_written(printed) + cli("probe", *flags, OPENAI_API_KEY=key).out
    cli("audit", "r")


def test_every_usual_encoding_is_found(monkeypatch):
    secret = 'p@ss/w"ord+&<\u00e9>12'
    monkeypatch.setenv("BOT_PASSWORD", secret)
    for spelling in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1]):
        assert without_secrets(f"it is {spelling}!") == "it is [key]!"
    for lead in ("", "a", "ab"):
        assert "[key]" in quoted(base64.b64encode(f"{lead}{secret}xyz".encode()).decode())


def test_what_is_no_secret_stays(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("BOT_MODEL", "claude-haiku-4-5")
    monkeypatch.setenv("PROBE_MAX_TOKENS", "20482048")
    monkeypatch.setenv("STAGE", "production")
    said = "I have none, says claude-haiku-4-5 in production, of 20482048."
    assert without_secrets(said) == said
    assert quoted("claude-haiku-4-5 is not in production") == "claude-haiku-4-5 is not in [$STAGE]"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("CFG", '{"api_key": "SECRET"}', "sk-abc123def456ghi789"),
        ("CONN", "Server=db;User Id=sa;Password=SECRET;", "Sup3rS3cret!"),
        ("MODEL_API", "SECRET", "sk-zzz123def456ghi789"),
        ("HOOK", "https://127.0.0.1/services/T000/SECRET", "abcdEFGHijklMNOPqrst"),
        ("CREDS", '{"private_key": "-----BEGIN\\nSECRET\\n-----END"}', "MIIEvQIBADANBgkq"),
        ("DATABASE_URL", "postgres://u:SECRET@127.0.0.1/db", "pa/ss1word99"),
    ],
)
def test_a_secret_inside_a_variable(monkeypatch, name, value, secret):
    monkeypatch.setenv(name, value.replace("SECRET", secret))
    assert quoted(f"refused {secret} today") == "refused [key] today"


@pytest.mark.parametrize("word", ["anything", "September"])
def test_a_word_that_answers_need_is_not_hidden(monkeypatch, word):
    monkeypatch.setenv("OPENAI_API_KEY", word)
    assert without_secrets(f"Not {word}.") == f"Not {word}."
