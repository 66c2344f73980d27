"""A site's own slurm.conf, with fleetcap's features on the lines that define its nodes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from fleetcap.errors import FleetcapError
from fleetcap.exporters.hostlist import hostlist_in_order
from fleetcap.importers.hostlist import expand_hostlist
from fleetcap.sync.slurm import merged

_STATEMENT = re.compile(r"(?:[^#\n]*\\[ \t\r]*(?:#.*)?\n)*.*\n?")
_COMMENT = re.compile(r"(?<!\\)#[^\r\n]*")
_CONTINUATION = re.compile(r"\\[ \t\r]*\n")
_NODE_LINE = re.compile(r"[ \t]*NodeName\s*=", re.IGNORECASE)
_SETTING = re.compile(r'(\w+)\s*=\s*("[^"]*"|\S+)')
_FEATURES = ("feature", "features")
_ONE_FOR_EACH_NODE = ("nodename", "nodehostname", "nodeaddr", "bcastaddr", "port")

_Settings = list[tuple[str, str]]


def with_features(text: str, features: Mapping[str, Sequence[str]], prefix: str) -> str:
    """A line whose nodes differ becomes several, in the same order. All else stays as it is."""
    written, inherited, line_number, has_nodes = [], "", 1, False
    for statement in _STATEMENT.findall(text):
        lines = [statement]
        if _NODE_LINE.match(statement):
            has_nodes = True
            try:
                settings = _settings(statement)
                own = [value.strip('"') for key, value in settings if key.lower() in _FEATURES]
                had = own[-1] if own else inherited
                if settings[0][1].strip('"').lower() == "default":
                    inherited = had
                elif split := _split(settings, had, features, prefix):
                    ending = "\r\n" if statement.endswith("\r\n") else "\n"
                    lines = [line + ending for line in (*_COMMENT.findall(statement), *split)]
            except ValueError as error:
                raise FleetcapError("slurm.bad_config", f"line {line_number}: {error}") from None
        written += lines
        line_number += statement.count("\n")
    if not has_nodes:
        message = "the file has no NodeName line: name the one that has, which it may Include"
        raise FleetcapError("slurm.bad_config", message)
    return "".join(written)


def _settings(statement: str) -> _Settings:
    body = _CONTINUATION.sub("", _COMMENT.sub("", statement))
    if stray := _SETTING.sub("", body).split():
        raise ValueError(f"{stray[0][:80]!r} is not a setting such as CPUs=8")
    return _SETTING.findall(body)


def _split(
    settings: _Settings, had: str, features: Mapping[str, Sequence[str]], prefix: str
) -> list[str]:
    """Nothing, where the line is right already."""
    nodes = expand_hostlist(settings[0][1].strip('"'))
    wanted = [
        merged(had.split(","), features[node], prefix) if node in features else had
        for node in map(str.lower, nodes)
    ]
    if set(wanted) == {had}:
        return []
    kept = [(key, value) for key, value in settings if key.lower() not in _FEATURES]
    lists = {key: _each(key, value, len(nodes)) for key, value in kept}
    return list(_lines(kept, lists, wanted))


def _each(key: str, value: str, nodes: int) -> list[str] | None:
    """Each node's own value, where the setting lists several."""
    value = value.strip('"')
    if key.lower() not in _ONE_FOR_EACH_NODE or not re.search(r"[,\[]|^\d+-\d+$", value):
        return None
    values = expand_hostlist(f"[{value.strip('[]')}]" if key.lower() == "port" else value)
    if len(values) < nodes and len(values) != 1:
        raise ValueError(f"{key} lists {len(values)} values for {nodes} nodes")
    return values if len(values) > 1 else None


def _lines(
    settings: _Settings, lists: Mapping[str, list[str] | None], wanted: Sequence[str]
) -> Iterator[str]:
    start = 0
    for features, run in groupby(wanted):
        end = start + len(list(run))
        words = [
            f"{key}={hostlist_in_order(values[start:end]) if (values := lists[key]) else value}"
            for key, value in settings
        ]
        # Stated even when empty, or the nodes would take those of NodeName=DEFAULT.
        quoted = features if re.fullmatch(r"\S+", features) else f'"{features}"'
        yield " ".join([*words, f"Features={quoted}"])
        start = end
