"""A project's files, for reading only."""

import asyncio
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query

from outlast.activities.tools.search import ripgrep
from outlast.base.text import clean
from outlast.clients.sdk import Outlast, UsageError
from outlast.clients.server.context import Sdk, TheProject
from outlast.contracts.transcript import Shape
from outlast.services.project import Project

router = APIRouter(tags=["files"])


class FileNode(Shape):
    name: str
    path: str
    absolute: str
    type: str
    ignored: bool = False


class FileContent(Shape):
    type: str = "text"
    content: str


@router.get("/file")
async def listing(outlast: Sdk, project: TheProject, path: str = ".") -> list[FileNode]:
    if not (folder := _inside(outlast, project, path)).is_dir():
        raise UsageError(f"There is no folder {path}.")
    return [
        FileNode(
            name=clean(entry.name),
            path=clean(project.workspace.display(entry)),
            absolute=clean(str(entry)),
            type="directory" if entry.is_dir() else "file",
        )
        for entry in sorted(folder.iterdir())
        if entry.name != ".git"
    ]


@router.get("/file/content")
async def content(outlast: Sdk, project: TheProject, path: str) -> FileContent:
    if not (file := _inside(outlast, project, path)).is_file():
        raise UsageError(f"There is no file {path}.")
    return FileContent(content=await asyncio.to_thread(project.shown, file))


@router.get("/find/file")
async def find(project: TheProject, query: str, limit: Annotated[int, Query(ge=1, le=200)] = 20) -> list[str]:
    found: list[str] = []
    async with aclosing(ripgrep.files(project.workspace.directory)) as files:
        async for file in files:
            if query.lower() in (name := clean(project.workspace.display(file))).lower():
                found.append(name)
            if len(found) == limit:
                break
    return found


def _inside(outlast: Outlast, project: Project, name: str) -> Path:
    path = project.workspace.resolve(clean(name)[:4096])
    private = [outlast.live.home.path, *project.settings.config_paths]
    if not path.is_relative_to(project.workspace.root) or any(map(path.is_relative_to, private)):
        raise UsageError(f"{name} is outside the project.")
    return path
