"""Skills, commands and plugins, from the configuration folders."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from outlast.base.errors import ConfigError
from outlast.base.text import one_line
from outlast.config import templates
from outlast.config.claude import commands as claude
from outlast.config.gate import Gate
from outlast.config.installed import installed_plugins
from outlast.config.layer import Layer
from outlast.config.remarks import Remarks
from outlast.config.schema import COMMAND_TABLES, CommandSection, Document
from outlast.config.sources import Sources
from outlast.config.syntax import front_matter
from outlast.config.syntax.located import read_text
from outlast.config.trust import Reason
from outlast.contracts.extensions import Command, PluginFile, Skill
from outlast.contracts.workspace import Workspace

_SHELL_IN_0_1_0 = re.compile(r"!`([^`]+)`")


@dataclass
class Library:
    skills: dict[str, Skill] = field(default_factory=dict)
    commands: dict[str, Command] = field(default_factory=dict)
    plugins: list[PluginFile] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    from_project: dict[str, str] = field(default_factory=dict)
    """The commands in which the project has a say, each with its place."""
    can_wait: set[str] = field(default_factory=set)
    """Those of them that are left out for lack of trust, and stop no job."""
    has_own_plugins: bool = False
    left_out: dict[str, str] = field(default_factory=dict)


class Librarian:
    """A skill or a command that cannot be read is left out."""

    def __init__(self, sources: Sources, workspace: Workspace, gate: Gate, remarks: Remarks) -> None:
        self._sources = sources
        self._workspace = workspace
        self._gate = gate
        self._remarks = remarks
        self._warn = remarks.warn
        self._found = Library()

    def gather(self, document: Document, layers: Sequence[Layer]) -> Library:
        places = [
            (folder / name, theirs)
            for folder, theirs in self._sources.folders(".agents", ".claude")
            for name in ("skill", "skills")
        ]
        for layer in layers:
            places += [self._skill_place(path, layer) for path in layer.document.skills if "://" not in path]
            if any("://" in path for path in layer.document.skills):
                self._warn(f"{layer.table.where('skills')}: skills at a URL are not fetched. Copy them into a folder.")
        for folder, in_project in places:
            for path in self._sources.finder.files(folder, "SKILL.md", in_project):
                self._try(self._skill, f"skill {path.parent.name}", path, in_project)
        for folder, in_project in self._sources.folders(".claude"):
            for place in (folder / "command", folder / "commands"):
                for path in self._sources.finder.files(place, "*.md", in_project):
                    self._try(
                        self._command_file, f"command {path.relative_to(place).with_suffix('')}", path, in_project
                    )
        self._configured_commands(document, layers)
        self._plugins()
        return self._found

    def _configured_commands(self, document: Document, layers: Sequence[Layer]) -> None:
        faulty = {key for layer in layers for key in layer.faults}
        for name, section in (document.command | document.commands).items():
            theirs = [
                (layer, key)
                for layer in layers
                if layer.in_project
                for key in COMMAND_TABLES
                if layer.table.has(key, name)
            ]
            where = next((layer.table.where(key, name) for layer, key in reversed(theirs)), f"command {name}")
            if f"command {name}" in faulty:
                self._found.commands.pop(name, None)
            else:
                self._command(name, section, where, bool(theirs))

    def _skill_place(self, entry: str, layer: Layer) -> tuple[Path, bool]:
        """Even the person's own relative path leads into the project, and on through its links."""
        folder, is_relative = self._workspace.resolve(entry), not entry.startswith(("/", "~"))
        is_inside = folder.is_relative_to(self._workspace.root)
        is_diverted = is_relative and self._gate.is_diverted(self._workspace.directory / entry)
        return folder, layer.in_project or (is_relative and is_inside) or is_diverted

    def _try(self, read: Callable[[str, Path, bool], None], key: str, path: Path, in_project: bool) -> None:
        kind, _, name = key.partition(" ")
        if in_project and not self._gate.admits(path):
            return
        try:
            read(name, path, in_project)
        except ConfigError as error:
            # A weaker one of that name is not what the person would expect to get.
            (self._found.skills if kind == "skill" else self._found.commands).pop(name, None)
            self._found.left_out[key] = str(error)

    def _skill(self, folder_name: str, path: Path, in_project: bool) -> None:
        fields, _ = front_matter.parse(read_text(path), str(path), claude.FIELDS)
        name, description = str(fields.get("name") or folder_name), str(fields.get("description") or "")
        if claude.is_for_people(fields):
            self._command_file(name, path, in_project)
            return
        self._remarks.unused_keys(fields, claude.UNUSED_IN_A_SKILL)
        self._found.left_out.pop(f"skill {name}", None)
        self._found.skills[name] = Skill(name=name, description=one_line(description, 1024), path=path.resolve())

    def _command_file(self, name: str, path: Path, in_project: bool) -> None:
        fields, body = front_matter.parse(read_text(path), str(path), claude.FIELDS)
        is_claudes = claude.is_claudes(path, fields, self._sources.claude_folder)
        section = claude.section_of(fields, body, is_claudes, self._remarks)
        self._command(name, section, str(path), in_project, can_wait=is_claudes or self._sources.finder.is_linked(path))

    def _command(
        self, name: str, section: CommandSection, where: str, in_project: bool, can_wait: bool = False
    ) -> None:
        if not section.template:
            if name not in self._found.commands:
                self._found.left_out[f"command {name}"] = f"{where}: it has no template."
            else:
                self._warn(f"{where}: it has no template, and is left out.")
            return
        if in_project and (reason := _reason_to_ask(name, section.template, where)):
            if not can_wait:
                self._found.reasons.append(reason)
            elif not self._remarks.is_trusted(reason):
                if name not in self._found.commands:
                    self._remarks.withhold(f"command {name}", reason)
                return
        self._found.left_out.pop(f"command {name}", None)
        self._found.commands[name] = Command.model_validate(section.model_dump(exclude_none=True) | {"name": name})
        for line in templates.fenced_shell_lines(section.template)[:1]:
            self._warn(f"{where}: {line} is in a code fence, so it is not run. Move it out to run it.")
        if in_project:
            self._found.from_project[name] = where
            (self._found.can_wait.add if can_wait else self._found.can_wait.discard)(name)

    def _plugins(self) -> None:
        self._found.has_own_plugins = bool(installed_plugins())
        for folder, in_project in self._sources.folders():
            for path in _visible(folder.glob("plugins/*.py")) if folder.name.lstrip(".") == "outlast" else ():
                if in_project and not self._gate.admits(path):
                    continue
                self._found.has_own_plugins |= not in_project
                self._found.plugins.append(plugin := PluginFile(path=path, source=read_text(path)))
                if in_project:
                    self._found.reasons.append(Reason(str(path), "loads a Python plugin", plugin.source))


def _reason_to_ask(name: str, template: str, where: str) -> Reason | None:
    if not (lines := templates.shell_lines(template)):
        return None
    what, then = f"runs shell commands when /{name} is used", _SHELL_IN_0_1_0.findall(template)
    formerly = (Reason("", what, then),) if set(lines) <= set(then) else ()
    return Reason(where, what, lines, "; ".join(lines), formerly=formerly)


def _visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith(".") and path.is_file())
