"""For tests of undo: a person's shell, a job of shell lines, and what is on the disk."""

import stat
import subprocess

from tests.support.scripts import bash

GIT = "git -c user.name=a -c user.email=a@example.org -c protocol.file.allow=always -c init.defaultBranch=main"


def sh(lab, line):
    subprocess.run(["bash", "-ec", line.replace("git ", f"{GIT} ")], cwd=lab.folder, check=True, capture_output=True)


async def run(lab, *lines, **options):
    return await lab.run(*(bash(line.replace("git ", f"{GIT} ")) for line in lines), auto=True, **options)


def state(folder):
    """Files, links and folders, with their modes."""

    def describe(path):
        mode = path.lstat().st_mode
        return oct(mode), path.readlink() if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*") if ".git" not in path.parts}


def saved(lab, job):
    return {path.read_bytes() for path in (lab.stack.home / "saved" / job.id).glob("*/files/**/*") if path.is_file()}
