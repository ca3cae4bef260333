from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from misremember.core.errors import InputError
from misremember.models.providers import PROVIDERS
from misremember.study.variables import Variables

KEYS = {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a", "GEMINI_API_KEY": "g"}
OPENAI, CLAUDE = "openai/gpt-4o-mini", "anthropic/claude-opus-4-8"


def roles(env, today=date(2026, 11, 1)):
    notices = []
    variables = Variables(env, notices.append, today)
    agent = variables.agent()
    judge = variables.judge(agent)
    return agent.label, judge.label if judge else "rules", " ".join(notices)


@pytest.mark.parametrize(
    ("env", "agent", "judge"),
    [
        ({}, "mock", "rules"),
        ({"OPENAI_API_KEY": " "}, "mock", "rules"),
        (KEYS, OPENAI, OPENAI),
        (KEYS | {"OPENAI_API_KEY": ""}, CLAUDE, CLAUDE),
        ({"GOOGLE_API_KEY": "g"}, "gemini/gemini-2.5-flash", "gemini/gemini-2.5-flash"),
        (KEYS | {"AGENT_PROVIDER": "Anthropic"}, CLAUDE, OPENAI),
        (KEYS | {"AGENT_PROVIDER": "mock"}, "mock", "rules"),
        (KEYS | {"AGENT_MODEL": "mock/both"}, "mock/both", "rules"),
        (KEYS | {"SCORER_PROVIDER": "mock"}, OPENAI, "rules"),
        (KEYS | {"AGENT_PROVIDER": "local", "AGENT_MODEL": "a/b"}, "local/a/b", "rules"),
        (KEYS | {"AGENT_PROVIDER": "mock", "SCORER_PROVIDER": "anthropic"}, "mock", CLAUDE),
        ({"AGENT_PROVIDER": "anthropic", "AGENT_API_KEY": "k"}, CLAUDE, "rules"),
        ({"AGENT_PROVIDER": "openai", "ANTHROPIC_API_KEY": "a"}, OPENAI, "rules"),
        ({"OPENAI_API_KEY": "o", "AGENT_MODEL": "anthropic/x"}, "openai/anthropic/x", OPENAI),
    ],
)
def test_who_plays_each_role(env, agent, judge):
    assert roles(env)[:2] == (agent, judge)


def test_a_provider_with_no_default_model_needs_a_name(monkeypatch):
    monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], default_model=""))
    with pytest.raises(InputError, match="openai has no default model"):
        roles({"OPENAI_API_KEY": "o"}, date(2027, 1, 1))


def test_only_an_unnamed_default_moves_to_its_successor():
    env = {"OPENAI_API_KEY": "o"}
    assert roles(env, date(2027, 1, 13))[0] == OPENAI
    agent, _, notices = roles(env, date(2027, 1, 15))
    assert agent == "openai/gpt-6-luna"
    assert "using gpt-6-luna" in notices
    agent, _, notices = roles(env | {"AGENT_MODEL": "gpt-4o-mini"}, date(2027, 1, 15))
    assert agent == OPENAI
    assert "its successor is gpt-6-luna" in notices


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"AGENT_PROVIDER": "antropic"}, "did you mean 'anthropic'"),
        ({"SCORER_PROVIDER": "gemni"}, "SCORER_PROVIDER"),
        ({"AGENT_PROVIDER": "openai", "OPENAI_BASE_URL": ""}, "set OPENAI_API_KEY"),
        ({"SCORER_PROVIDER": "anthropic", "ANTHROPIC_BASE_URL": ""}, "set ANTHROPIC_API_KEY"),
        ({"AGENT_MODEL": "gpt-6-luna"}, "not AGENT_PROVIDER"),
        ({"AGENT_PROVIDER": "local"}, "needs a model"),
        ({"CONDITIONS": "T2"}, "expected one of: T0, T20"),
        ({"REPLICATES": "0"}, "REPLICATES must be"),
        ({"CONCURRENCY": "many"}, "CONCURRENCY must be"),
        ({"AGENT_TEMPERATURE": "nan"}, "AGENT_TEMPERATURE must be"),
        ({"MEMORY_VIEW": "labeled"}, "did you mean 'labelled'"),
        ({"RUN_NAME": "../x"}, "RUN_NAME must be"),
    ],
)
def test_a_wrong_variable_exits_2_with_one_line_and_no_folder(cli, env, cause):
    out, err = cli("run", **env, exits=2)
    assert out == ""
    assert err.count("error:") == 1
    assert cause in err
    assert not Path("output").exists()


def test_flags_beat_variables(cli):
    cli("run", "--out", "flag", "--replicates", 2, OUTPUT_DIR="variable", REPLICATES=3)
    assert [path.name for path in Path().iterdir()] == ["flag"]
    assert len(list(Path("flag/journal").iterdir())) == 2
