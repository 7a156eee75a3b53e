"""Coding agents that need more than the usual variables, above all when their user is logged in."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from spendbrake import Run

LAUNCHERS = ("npx", "pnpx", "bunx")
CODEX = re.compile(r"(.*/)?codex(@.*)?")

Launch = tuple[list[str], dict[str, str]]  # A command and its environment.


@contextmanager
def governed(command: list[str], environment: Mapping[str, str], run: Run) -> Iterator[Launch]:
    """Also for an agent that the command starts in turn. No file of the user's is changed."""
    variables = {**environment, **_claude_code(run), **_opencode(environment, run)}
    if Path(command[0]).name == "claude":
        del variables["ANTHROPIC_API_KEY"]  # It would ask whether to use this key.
    options = _codex_options(run)
    with TemporaryDirectory(prefix="spendbrake-run-") as folder:
        if codex := shutil.which("codex", path=variables.get("PATH", "")):
            stand_in = Path(folder, "codex")
            stand_in.write_text(f'#!/bin/sh\nexec {shlex.join([str(Path(codex).absolute()), *options])} "$@"\n')
            stand_in.chmod(0o700)
            variables["PATH"] = folder + os.pathsep + variables["PATH"]
        variables |= _gemini_cli(environment, Path(folder))
        yield _with_codex_options(command, options), variables


def _claude_code(run: Run) -> dict[str, str]:
    # The token comes before any login. The flag keeps its settings files from naming another address or key.
    return {"ANTHROPIC_AUTH_TOKEN": run.credential, "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1"}


def _opencode(environment: Mapping[str, str], run: Run) -> dict[str, str]:
    settings: dict[str, Any] = {}
    with suppress(ValueError, TypeError):
        settings |= json.loads(environment.get("OPENCODE_CONFIG_CONTENT", "{}"))
    providers = {
        name: {"options": {"baseURL": run.gateway(name, protocol="openai")["base_url"], "apiKey": run.credential}}
        for name in ("anthropic", "openai")
    }
    settings |= {"provider": providers, "enabled_providers": list(providers)}
    # One of its default plugins sends a ChatGPT user's calls to ChatGPT, whatever the base URL.
    return {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}


def _gemini_cli(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Only its settings can make it use a key. So it gets a home of links to the user's, with a copy of those."""
    own = Path(environment.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
    try:
        entries = {entry.name: entry for entry in own.iterdir()} if own.exists() else {}
        settings = json.loads(entries.pop("settings.json").read_bytes()) if "settings.json" in entries else {}
        auth = settings.setdefault("security", {}).setdefault("auth", {})
        if auth.get("selectedType") == "gemini-api-key":
            return {}
        auth["selectedType"] = "gemini-api-key"
    except OSError, ValueError, AttributeError:
        return {}  # The user's settings may forbid tools, so they must not be lost.
    (ours := folder / ".gemini").mkdir()
    (ours / "settings.json").write_text(json.dumps(settings))
    for name, entry in entries.items():
        (ours / name).symlink_to(entry.absolute())
    return {"GEMINI_CLI_HOME": str(folder)}


def _codex_options(run: Run) -> list[str]:
    """Codex reads no variable for its address. It keeps its search and compaction for a provider named OpenAI."""
    url = json.dumps(run.gateway("openai")["base_url"])
    provider = f'{{name="OpenAI",base_url={url},env_key="OPENAI_API_KEY"}}'
    return ["-c", f"model_providers.spendbrake-run={provider}", "-c", 'model_provider="spendbrake-run"']


def _with_codex_options(command: list[str], options: list[str]) -> list[str]:
    """For a Codex that is named by its path or its package, and so is not looked up on PATH."""
    looked_at = command if Path(command[0]).name in LAUNCHERS else command[:1]
    for position, word in enumerate(looked_at, 1):
        if CODEX.fullmatch(word) and command[0] != "codex":
            return [*command[:position], *options, *command[position:]]
    return command
