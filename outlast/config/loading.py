"""From every source to one `Settings` and one `Secrets`."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from outlast.config import agents, helpers, instructions
from outlast.config.keyring import Keys, opencode_keys, opencode_logins
from outlast.config.layer import Layer, read_layer
from outlast.config.library import Librarian
from outlast.config.lint import rule_findings
from outlast.config.merging import merge
from outlast.config.providers import connection_of, provider_of, retries_of
from outlast.config.rules import read_rules
from outlast.config.schema import Document
from outlast.config.sources import Sources
from outlast.config.trust import Reason, TrustRequest, reasons_in
from outlast.errors import ConfigError
from outlast.extensions import Command
from outlast.models import secret_values
from outlast.settings import Agent, Instruction, Notify, Rule, Secrets, Settings
from outlast.text import MASK
from outlast.transcript import ModelRef
from outlast.workspace import Workspace


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    secrets: Secrets
    commands: dict[str, Command]
    sources: list[str]
    warnings: list[str]
    untrusted: tuple[Reason, ...]
    """If there are any, no job may run on this, and instructions from outside the project were left out."""


def load(
    workspace: Workspace,
    environment: Mapping[str, str],
    *,
    trusted: Callable[[TrustRequest], bool],
    keys: Keys | None = None,
) -> Loaded:
    """Raises `ConfigError`, with the file, the line and the cause."""
    warnings: list[str] = []
    sources = Sources(workspace, environment)
    layers = [read_layer(source, workspace, environment, warnings.append) for source in sources.all()]
    document = merge(layer.document for layer in layers)
    library = Librarian(sources, workspace, warnings.append).gather(document, layers)
    team = _team(document, layers, bool(library.plugins), warnings.append)

    wanted = _wanted_instructions(sources, layers, workspace, warnings.append)
    reasons = [reason for layer in layers if layer.in_project for reason in reasons_in(layer, workspace.root)]
    reasons += [*filter(None, wanted.values()), *library.reasons]
    untrusted = tuple(reasons) if reasons and not trusted(TrustRequest(workspace.root, tuple(reasons))) else ()
    allowed = [place for place, reason in wanted.items() if not (reason and untrusted)]

    secrets = Secrets(
        environment=dict(environment),
        connections={name: connection_of(section) for name, section in document.provider.items()},
        mcp=helpers.mcp_servers(document.mcp, warnings.append),
        language_servers=helpers.helpers(helpers.LANGUAGE_SERVERS, document.lsp, warnings.append),
        formatters=helpers.helpers(helpers.FORMATTERS, document.formatter, warnings.append),
        stored_keys=opencode_keys(workspace.user_home, environment) | (keys or {}),
        logins=opencode_logins(workspace.user_home, environment),
        notify=Notify.model_validate(document.notify.model_dump()),
    )
    settings = _settings(document, team, _read(allowed, workspace, warnings.append), sources.personal_paths)
    found = {"skills": tuple(library.skills.values()), "plugin_files": tuple(library.plugins)}
    settings = _without_keys(settings.model_copy(update=found), secrets)
    names = [layer.table.source for layer in layers]
    return Loaded(settings, secrets, library.commands, names, list(dict.fromkeys(warnings)), untrusted)


def _team(
    document: Document, layers: Sequence[Layer], has_plugins: bool, warn: Callable[[str], None]
) -> dict[str, Agent]:
    # Numbered in the order in which they apply: every file's shared rules, then the agents' own.
    sections = [(None, layer.table) for layer in layers] + [pair for layer in layers for pair in layer.agents()]
    groups = [(name, read_rules(table, number)) for number, (name, table) in enumerate(sections, 1)]
    rules: defaultdict[str, list[Rule]] = defaultdict(list)
    for name, group in groups:
        rules[name or ""] += group
    team = agents.assemble(document, rules[""], rules)
    # A plugin's tool may have any name, and only running the plugin would tell.
    servers = [""] if has_plugins or entry_points(group="outlast.plugins") else list(document.mcp)
    for _, group in groups:
        for finding in rule_findings(group, team, servers):
            warn(finding)
    chosen = team.get(document.default_agent or "")
    if document.default_agent and (chosen is None or chosen.mode == "subagent"):
        table = next(layer.table for layer in reversed(layers) if layer.document.default_agent)
        leads = ", ".join(agent.name for agent in team.values() if agent.mode != "subagent" and not agent.hidden)
        raise table.error(["default_agent"], f"{document.default_agent!r} cannot lead a job. These can: {leads}.")
    return team


def _wanted_instructions(
    sources: Sources, layers: Sequence[Layer], workspace: Workspace, warn: Callable[[str], None]
) -> dict[Path | str, Reason | None]:
    """Each file or URL, with the reason why it needs trust, if it does."""
    wanted: dict[Path | str, Reason | None] = {}

    def want(path: Path, named_by_project_at: str | None) -> None:
        real = path.resolve()
        outside = named_by_project_at and not real.is_relative_to(workspace.root)
        wanted.setdefault(
            real, Reason(str(named_by_project_at), f"reads {real}, outside the project") if outside else None
        )

    for path in instructions.personal_files(sources, workspace):
        want(path, None)
    for path in instructions.project_files(sources):
        want(path, str(path))
    for layer in layers:
        where = layer.table.where("instructions")
        for entry in layer.document.instructions:
            if instructions.is_url(entry):
                wanted.setdefault(
                    entry, Reason(where, "fetches instructions from the web", entry) if layer.in_project else None
                )
                continue
            found = instructions.matching_files(entry, sources.project_folders, workspace)
            found = found or instructions.matching_files(entry, [Path(layer.table.source).parent], workspace)
            for path in found:
                want(path, where if layer.in_project else None)
            if not found and layer.in_project and "*" not in entry:
                warn(f"{where}: there is no file {entry}.")
    return wanted


def _read(places: Sequence[Path | str], workspace: Workspace, warn: Callable[[str], None]) -> list[Instruction]:
    found = []
    for place in places:
        item = instructions.read_file(place, workspace) if isinstance(place, Path) else instructions.fetch(place)
        if item is None:
            warn(f"The instructions at {str(place).partition('?')[0]} could not be fetched, and are left out.")
        elif item.text.strip():
            found.append(item)
    return found


def _settings(document: Document, team: dict[str, Agent], texts: list[Instruction], personal: list[Path]) -> Settings:
    leads = [agent.name for agent in team.values() if agent.mode != "subagent" and not agent.hidden]
    if not (leads or document.default_agent):
        raise ConfigError("Every primary agent is disabled or hidden. Name one as default_agent.")
    depth = {} if document.subagent_depth is None else {"max_depth": document.subagent_depth}
    same = {"enabled_providers", "disabled_providers", "shell", "pass_keys", "tool_output", "budget"}
    same |= {"compaction", "snapshot", "disabled_plugins", "sandbox"}
    return Settings.model_validate(
        document.model_dump(include=same, exclude_none=True)
        | {
            "model": document.model and ModelRef.parse(document.model),
            "default_agent": document.default_agent or leads[0],
            "agents": team,
            "providers": {name: provider_of(section) for name, section in document.provider.items()},
            "retries": retries_of(document.retries),
            "instructions": texts,
            "config_paths": personal,
            "on_unknown": document.durability.on_unknown,
            "raw_signals": document.control.raw_signals,
            "delegation": depth | document.delegation.model_dump(exclude_none=True),
        }
    )


def _without_keys(settings: Settings, secrets: Secrets) -> Settings:
    """Settings are stored, and a reference can put a key anywhere in them."""
    text = original = settings.model_dump_json()
    for value in secret_values(settings, secrets):
        text = text.replace(json.dumps(value, ensure_ascii=False)[1:-1], MASK)
    return settings if text == original else Settings.model_validate_json(text)
