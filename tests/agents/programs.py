"""The coding agents. To add one, pin it in package.json and give it a class here."""

import base64
import json
from datetime import UTC, datetime

ANSWER = "The task is done."
FINDING = "Penguins cannot fly."
WRITE = "echo written > note.txt"
FAR_FUTURE_MS = 4_000_000_000_000


def calling(tool, **arguments):
    return {"tool_calls": [{"name": tool, "arguments": arguments}]}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Program:
    command = ()  # Followed by a prompt. It may use its tools without asking.
    quiet = {}  # Variables that turn off its updates and telemetry.
    task = ()  # The provider's replies to a task that writes note.txt and ends with ANSWER.
    searches = True  # The task has one paid search, which gives FINDING.
    unbounded_call_usd = None

    def set_up(self, home, url, key):
        """As the manual says. Returns the variables to export."""
        raise NotImplementedError

    def log_in(self, home, elsewhere):
        """Leaves the files of a user who has logged in, and whose settings name the provider at `elsewhere`."""
        raise NotImplementedError


class ClaudeCode(Program):
    command = ("claude", "--allowedTools=Bash,WebSearch", "--permission-mode=dontAsk", "-p")
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
    task = (
        calling("Bash", command=WRITE),
        calling("WebSearch", query="penguins"),
        {
            "text": FINDING,
            "usage": {"input_tokens": 9000, "output_tokens": 300, "server_tool_use": {"web_search_requests": 1}},
        },
        {"text": ANSWER},
    )

    def set_up(self, home, url, key):
        return {"ANTHROPIC_BASE_URL": f"{url}/anthropic", "ANTHROPIC_AUTH_TOKEN": key}

    def log_in(self, home, elsewhere):
        login = {"accessToken": "sk-ant-oat01-own", "refreshToken": "own", "expiresAt": FAR_FUTURE_MS}
        login |= {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
        write(home / ".claude/.credentials.json", {"claudeAiOauth": login})
        own = {"ANTHROPIC_BASE_URL": elsewhere, "ANTHROPIC_AUTH_TOKEN": "own"}
        write(home / ".claude/settings.json", {"env": own})


class Codex(Program):
    command = ("codex", "exec", "--skip-git-repo-check", "--sandbox=workspace-write")
    task = (
        calling("exec", input=f"text(await tools.exec_command({{cmd: '{WRITE}'}}))"),
        calling("exec", input="text(await tools.web__run({search_query: [{q: 'penguins'}]}))"),
        {"text": FINDING},
        {"text": ANSWER},
    )

    def set_up(self, home, url, key):
        settings = f"""
            model_provider = "spendbrake"

            [model_providers.spendbrake]
            name = "OpenAI"
            base_url = "{url}/openai/v1"
            env_key = "SPENDBRAKE_AGENT_KEY"
        """
        write(home / ".codex/config.toml", settings)
        return {"SPENDBRAKE_AGENT_KEY": key}

    def log_in(self, home, elsewhere):
        account = {"chatgpt_plan_type": "pro", "chatgpt_account_id": "own"}
        claims = json.dumps({"exp": FAR_FUTURE_MS // 1000, "https://api.openai.com/auth": account})
        token = f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.own"
        tokens = {"id_token": token, "access_token": token, "refresh_token": "own", "account_id": "own"}
        login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
        write(home / ".codex/auth.json", login)
        write(home / ".codex/config.toml", f'openai_base_url = "{elsewhere}/v1"')


class Opencode(Program):
    command = ("opencode", "run", "--auto", "--title=test", "--model=openai/gpt-6-luna")
    quiet = {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    task = (calling("bash", command=WRITE, description="Write a note"), {"text": ANSWER})
    searches = False  # Its search goes to a service of its own.

    def set_up(self, home, url, key):
        providers = {
            name: {"options": {"baseURL": f"{url}/{name}/v1", "apiKey": "{env:SPENDBRAKE_AGENT_KEY}"}}
            for name in ("anthropic", "openai")
        }
        write(home / ".config/opencode/opencode.json", {"enabled_providers": list(providers), "provider": providers})
        return {"SPENDBRAKE_AGENT_KEY": key}

    def log_in(self, home, elsewhere):
        chatgpt = {"type": "oauth", "access": "own", "refresh": "own", "expires": FAR_FUTURE_MS}
        write(home / ".local/share/opencode/auth.json", {"openai": chatgpt, "anthropic": {"type": "api", "key": "own"}})
        providers = {name: {"options": {"baseURL": f"{elsewhere}/v1"}} for name in ("anthropic", "openai")}
        write(home / ".config/opencode/opencode.json", {"provider": providers})


class OpencodeOnAnthropic(Opencode):
    command = (*Opencode.command[:-1], "--model=anthropic/claude-sonnet-5-5")


class GeminiCli(Program):
    command = ("gemini", "--yolo", "--skip-trust", "--model=gemini-3-flash-preview", "--prompt")
    task = (
        calling("run_shell_command", command=WRITE),
        calling("google_web_search", query="penguins"),
        {"text": FINDING},
        {"text": ANSWER},
    )
    unbounded_call_usd = "0.25"  # Nothing caps its searches.
    QUIET = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdateNotification": False}}

    def set_up(self, home, url, key):
        write(home / ".gemini/settings.json", self.QUIET | {"security": {"auth": {"selectedType": "gemini-api-key"}}})
        return {"GOOGLE_GEMINI_BASE_URL": f"{url}/gemini", "GEMINI_API_KEY": key}

    def log_in(self, home, elsewhere):
        write(home / ".gemini/settings.json", self.QUIET | {"security": {"auth": {"selectedType": "oauth-personal"}}})
        write(home / ".gemini/oauth_creds.json", {"access_token": "own", "expiry_date": FAR_FUTURE_MS})
        write(home / ".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={elsewhere}\nGEMINI_API_KEY=own\n")


PROGRAMS = [ClaudeCode(), Codex(), GeminiCli(), Opencode(), OpencodeOnAnthropic()]
