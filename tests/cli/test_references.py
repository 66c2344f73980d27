"""docs/commands.md and docs/settings.md are written from the code. `make docs` does it again."""

import ast
import inspect
import os
import re
from itertools import pairwise

import pytest

from fleetcap.agent import settings as agent_settings
from tests.support import manual
from tests.support.manual import CHECKOUT

NOTICE = "<!-- Written from the code by `make docs`. -->"
EVERYWHERE = ("--server", "--json")
CLIENT_SETTINGS = ("server", "token", "ca_file", "cert_file", "key_file")

COMMANDS = f"""\
# Commands

{NOTICE}

- `--server URL`, before or after the command, names the server, and FLEETCAP_TOKEN holds the token.
  [Settings](settings.md) has the rest.
- `--json` prints for programs. Results go to standard output, and remarks, progress and errors to
  standard error. In a pipe there is no colour, and each row is one line.
- The exit status is 0 for done, 1 for failed and 2 for wrong usage.
- `fleetcap --install-completion` has Tab complete commands, options, host names and query words.
- The examples name hosts of `fleetcap demo`.
"""

SETTINGS = f"""\
# Settings

{NOTICE}

A flag wins over its variable, and a variable over the agent's file.
"""

SERVER = """\
## The server

Each variable is also a flag of `fleetcap serve`: FLEETCAP_HISTORY_DAYS is `--history-days`. Only
FLEETCAP_ADMIN_TOKEN is not, since `ps` would show it. That token may do everything, and turns
[auth](access.md) on.
"""

CLIENTS = """\
## Every client

The command line, the agent and `fleetcap.Client` read these.
"""

AGENT = f"""\
## The agent

Each of these, and each of the above but the token, is also a key of a TOML file:
FLEETCAP_STATE_DIR is `state_dir`. The file is `{agent_settings.SYSTEM_FILE}`, or the one that
`--config` or FLEETCAP_CONFIG names. In a variable, write a list as `a,b` and a table as `a=1,b=2`.
"""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells).replace(" --- ", "---")


def is_option(parameter):
    return parameter.opts[0].startswith("-")


def choices(parameter):
    listed = re.search(r"[\w-]+(\|[\w-]+)+", parameter.display_type_rich(ctx=None) or "")
    return listed and listed[0]


def value_of(parameter):
    return parameter.metavar or choices(parameter) or parameter.name.upper()


def written(parameter):
    """As it is typed."""
    if is_option(parameter):
        names = ", ".join(sorted(parameter.opts, key=len))
        return names if parameter.is_flag else f"{names} {value_of(parameter)}"
    name = (parameter.metavar or parameter.name.upper()).strip("[.]") + "..." * (
        parameter.nargs < 0
    )
    return name if parameter.required else f"[{name}]"


def default_of(parameter):
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    unsaid = parameter.default in (None, "") or parameter.default is False
    return "" if unsaid else f"`{parameter.default}`"


def bullet(parameter):
    default, listed = default_of(parameter), not is_option(parameter) and choices(parameter)
    sentences = [
        parameter.help,
        listed and f"One of `{listed}`.",
        default and f"Default: {default}.",
    ]
    return f"- `{written(parameter)}`: {' '.join(filter(None, sentences))}\n"


def command_section(path, command):
    name = " ".join(["fleetcap", *path])
    usage = [written(one) for one in command.params if not is_option(one)]
    usage += ["[--json]"] * any("--json" in one.opts for one in command.params)
    summary, *paragraphs = inspect.cleandoc(command.help).split("\n\n")
    has_settings = path == ("serve",)
    bullets = [
        bullet(one)
        for one in command.params
        if one.opts[0] not in EVERYWHERE and not (has_settings and one.envvar)
    ]
    bullets += ["- The rest are [the server's settings](settings.md#the-server).\n"] * has_settings
    examples = "".join(f"{line}\n" for line in manual.examples_of_help(command) if line != name)
    parts = [
        f"### {' '.join(path)}\n",
        f"`{' '.join([name, *usage])}`: {summary}\n",
        *(f"{text}\n" for text in paragraphs if not re.fullmatch(r"`[^`]+`", text)),
        "".join(bullets),
        examples and f"```sh\n{examples}```\n",
    ]
    return "\n".join(filter(None, parts))


def commands_page():
    panels = {}
    for path, command in manual.leaves().items():
        panel = manual.command_tree()[path[:1]].rich_help_panel
        panels.setdefault(panel, {})[path] = command_section(path, command)
    index = [
        [panel, ", ".join(f"[{' '.join(path)}](#{'-'.join(path)})" for path in sections)]
        for panel, sections in panels.items()
    ]
    parts = [COMMANDS, table(["Group", "Commands"], index)]
    for panel, sections in panels.items():
        parts += [f"## {panel}\n", *sections.values()]
    return "\n".join(parts)


def agent_meanings():
    """The docstring under each field."""
    [definition] = ast.parse(inspect.getsource(agent_settings.Settings)).body
    return {
        field.target.id: " ".join(following.value.value.split())
        for field, following in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr)
    }


def settings_page():
    meanings = agent_meanings()
    of_agent = {
        key: [f"`FLEETCAP_{key.upper()}`", meanings[key]]
        for key in agent_settings.Settings.model_fields
    }
    of_clients = [of_agent.pop(key) for key in CLIENT_SETTINGS]
    of_server = [
        [f"`{one.envvar}`", default_of(one), one.help]
        for one in manual.leaves()["serve",].params
        if one.envvar
    ]
    return "\n".join(
        [
            SETTINGS,
            SERVER,
            table(["Variable", "Default", "Meaning"], of_server),
            CLIENTS,
            table(["Variable", "Meaning"], of_clients),
            AGENT,
            table(["Variable", "Meaning"], of_agent.values()),
        ]
    )


@pytest.mark.parametrize(
    ("name", "page"), [("commands", commands_page), ("settings", settings_page)]
)
def test_a_reference_is_what_the_code_says(name, page):
    file = CHECKOUT / "docs" / f"{name}.md"
    if os.environ.get("FLEETCAP_UPDATE_DOCS"):
        file.write_text(page(), encoding="utf-8")

    assert file.read_text(encoding="utf-8") == page(), __doc__


def test_every_variable_that_the_code_names_is_in_the_reference():
    variables = re.compile(r"\bFLEETCAP_[A-Z_]*[A-Z]\b")
    code = "".join(file.read_text(encoding="utf-8") for file in CHECKOUT.glob("app/**/*.py"))

    named = set(variables.findall(re.sub(r"# .*", "", code))) - {"FLEETCAP_KEY"}  # a pattern

    assert "FLEETCAP_SERVER" in named
    assert named <= set(variables.findall(settings_page()))
