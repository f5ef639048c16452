"""Skills, commands and plugins, from the configuration folders."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import ValidationError

from outlast.base.errors import ConfigError
from outlast.base.text import one_line
from outlast.config import templates
from outlast.config.gate import Gate
from outlast.config.layer import Layer
from outlast.config.schema import JAVASCRIPT_PLUGINS, CommandSection, Document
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
    has_own_plugins: bool = False


class Librarian:
    """A skill or a command that cannot be read costs a warning: unlike an agent's file, it restricts nothing."""

    def __init__(self, sources: Sources, workspace: Workspace, gate: Gate, warn: Callable[[str], None]) -> None:
        self._sources = sources
        self._workspace = workspace
        self._gate = gate
        self._warn = warn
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
            for path in _visible({*folder.glob("*/SKILL.md"), *folder.rglob("SKILL.md")}):
                self._try(self._skill, path, folder, in_project)
        for folder, in_project in self._sources.folders(".claude"):
            for place in (folder / "command", folder / "commands"):
                for path in _visible(place.rglob("*.md")):
                    self._try(self._command_file, path, place, in_project)
        for name, section in (document.command | document.commands).items():
            keys = ("command", "commands")
            theirs = [
                (layer, key) for layer in layers if layer.in_project for key in keys if layer.table.has(key, name)
            ]
            where = next((layer.table.where(key, name) for layer, key in reversed(theirs)), f"command {name}")
            self._command(name, section, where, bool(theirs))
        self._plugins(layers)
        return self._found

    def _skill_place(self, entry: str, layer: Layer) -> tuple[Path, bool]:
        """Even the person's own relative path leads into the project, and on through its links."""
        folder, is_relative = self._workspace.resolve(entry), not entry.startswith(("/", "~"))
        is_inside = folder.is_relative_to(self._workspace.root)
        is_diverted = is_relative and self._gate.is_diverted(self._workspace.directory / entry)
        return folder, layer.in_project or (is_relative and is_inside) or is_diverted

    def _try(self, read: Callable[[Path, Path, bool], None], path: Path, folder: Path, in_project: bool) -> None:
        if in_project and not self._gate.admits(path):
            return
        try:
            read(path, folder, in_project)
        except ConfigError as error:
            self._warn(f"{error} It is left out.")
        except ValidationError as error:
            self._warn(f"{path}: {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}. It is left out.")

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
        for line in templates.fenced_shell_lines(section.template)[:1]:
            self._warn(f"{where}: {line} is in a code fence, so it is not run. Move it out to run it.")
        if in_project:
            self._found.from_project[name] = where
        if in_project and (lines := templates.shell_lines(section.template)):
            what = f"runs shell commands when /{name} is used"
            then = _SHELL_IN_0_1_0.findall(section.template)
            formerly = (Reason("", what, then),) if set(lines) <= set(then) else ()
            self._found.reasons.append(Reason(where, what, lines, "; ".join(lines), formerly=formerly))

    def _plugins(self, layers: Sequence[Layer]) -> None:
        self._found.has_own_plugins = bool(entry_points(group="outlast.plugins"))
        scripts = [layer.table.where(key) for layer in layers for key in JAVASCRIPT_PLUGINS if layer.table.get(key)]
        for folder, in_project in self._sources.folders():
            scripts += [str(path) for kind in ("plugin", "tool") for path in sorted(folder.glob(f"{kind}*/*.[jt]s"))]
            for path in _visible(folder.glob("plugins/*.py")) if folder.name.lstrip(".") == "outlast" else ():
                if in_project and not self._gate.admits(path):
                    continue
                self._found.has_own_plugins |= not in_project
                self._found.plugins.append(plugin := PluginFile(path=path, source=read_text(path)))
                if in_project:
                    self._found.reasons.append(Reason(str(path), "loads a Python plugin", plugin.source))
        if scripts:
            self._warn(f"{scripts[0]}: JavaScript plugins and tools do not run in outlast, which takes Python ones.")


def _visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith(".") and path.is_file())
