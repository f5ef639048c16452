"""Skills, commands and plugins, from the configuration folders."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from outlast.config.layer import Layer
from outlast.config.schema import JAVASCRIPT_PLUGINS, CommandSection, Document
from outlast.config.sources import Sources
from outlast.config.syntax import front_matter
from outlast.config.syntax.located import read_text
from outlast.config.trust import Reason
from outlast.errors import ConfigError
from outlast.extensions import Command, PluginFile, Skill
from outlast.text import one_line
from outlast.workspace import Workspace

SHELL_IN_TEMPLATE = re.compile(r"!`([^`]+)`")


@dataclass
class Library:
    skills: dict[str, Skill] = field(default_factory=dict)
    commands: dict[str, Command] = field(default_factory=dict)
    plugins: list[PluginFile] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)


class Librarian:
    """A skill or a command that cannot be read costs a warning: unlike an agent's file, it restricts nothing."""

    def __init__(self, sources: Sources, workspace: Workspace, warn: Callable[[str], None]) -> None:
        self._sources = sources
        self._workspace = workspace
        self._warn = warn
        self._found = Library()

    def gather(self, document: Document, layers: Sequence[Layer]) -> Library:
        places = [
            (folder / name, theirs)
            for folder, theirs in self._sources.folders(".agents", ".claude")
            for name in ("skill", "skills")
        ]
        for layer in layers:
            places += [
                (self._workspace.resolve(path), layer.in_project) for path in layer.document.skills if "://" not in path
            ]
            if any("://" in path for path in layer.document.skills):
                self._warn(f"{layer.table.where('skills')}: skills at a URL are not fetched. Copy them into a folder.")
        for folder, in_project in places:
            for path in sorted({*folder.glob("*/SKILL.md"), *folder.rglob("SKILL.md")}):
                self._try(self._skill, path, folder, in_project)
        for folder, in_project in self._sources.folders(".claude"):
            for place in (folder / "command", folder / "commands"):
                for path in _visible(place.rglob("*.md")):
                    self._try(self._command_file, path, place, in_project)
        for name, section in (document.command | document.commands).items():
            theirs = any(
                layer.in_project and name in layer.document.command | layer.document.commands for layer in layers
            )
            self._command(name, section, f"command {name}", theirs)
        self._plugins(layers)
        return self._found

    def _try(self, read: Callable[[Path, Path, bool], None], path: Path, folder: Path, in_project: bool) -> None:
        try:
            read(path, folder, in_project)
        except ConfigError as error:
            self._warn(f"{error} It is left out.")
        except ValidationError as error:
            self._warn(f"{path}: {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}. It is left out.")
        if in_project and not (real := path.resolve()).is_relative_to(self._workspace.root):
            self._found.reasons.append(Reason(str(path), f"reads {real}, outside the project"))

    def _skill(self, path: Path, _folder: Path, _in_project: bool) -> None:
        fields, _ = front_matter.parse(read_text(path), str(path))
        name, description = str(fields.get("name") or path.parent.name), str(fields.get("description") or "")
        self._found.skills[name] = Skill(name=name, description=one_line(description, 1024), path=path.resolve())

    def _command_file(self, path: Path, folder: Path, in_project: bool) -> None:
        fields, body = front_matter.parse(read_text(path), str(path))
        if "/" not in str(fields.get("model")):  # Claude Code's short names mean nothing here.
            fields.pop("model", None)
        section = CommandSection.model_validate({**fields, "template": body})
        self._command(str(path.relative_to(folder).with_suffix("")), section, str(path), in_project)

    def _command(self, name: str, section: CommandSection, where: str, in_project: bool) -> None:
        if not section.template:
            self._warn(f"{where}: it has no template, and is left out.")
            return
        self._found.commands[name] = Command.model_validate(section.model_dump(exclude_none=True) | {"name": name})
        if in_project and (lines := SHELL_IN_TEMPLATE.findall(section.template)):
            self._found.reasons.append(Reason(where, f"runs shell commands when /{name} is used", lines))

    def _plugins(self, layers: Sequence[Layer]) -> None:
        scripts = [layer.table.where(key) for layer in layers for key in JAVASCRIPT_PLUGINS if layer.table.get(key)]
        for folder, in_project in self._sources.folders():
            scripts += [str(path) for kind in ("plugin", "tool") for path in sorted(folder.glob(f"{kind}*/*.[jt]s"))]
            for path in _visible(folder.glob("plugins/*.py")) if folder.name.lstrip(".") == "outlast" else ():
                self._found.plugins.append(plugin := PluginFile(path=path, source=read_text(path)))
                if in_project:
                    self._found.reasons.append(Reason(str(path), "loads a Python plugin", plugin.source))
        if scripts:
            self._warn(f"{scripts[0]}: JavaScript plugins and tools do not run in outlast, which takes Python ones.")


def _visible(paths: Iterator[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith(".") and path.is_file())
