"""The permission rules beside the real shell: what it would run, they have seen."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from outlast.contracts.settings import Rule
from outlast.contracts.workspace import Workspace
from outlast.permissions import Policy
from outlast.permissions.access import ShellCommand
from outlast.permissions.shell import syntax
from tests.fuzz.damage import damaged

RULES = [Rule(permission="*", action="allow"), Rule(permission="bash", pattern="mark *", action="deny", layer=1)]
# No token names a program, a folder or a loop, and PATH has only `mark` and the shell.
TOKENS = [*";&|\n\t #'\"\\`(){}$!=", "&&", "$(", "\\\n", "<<E\n", "\nE\n", ">f ", "2>&1 "]
COMMANDS = st.sampled_from(["mark", "mark a", "'mark'", 'm"ar"k', "\\mark", "a=1 mark", ">f mark", "echo a", "true"])
PLACES = [
    *("{0}; {1}", "{0} && {1}", "{0} | {1}", "{0} & {1}", "{0}\n{1}", "{0} # a\n{1}", "( {0} )", "{{ {0}; }}", "! {0}"),
    *("echo $( {0} )", 'echo "$( {0} )"', "echo `{0}`", 'echo "`{0}`"', "a=$( {0} )", "echo ${{a:-$( {0} )}}"),
    *("echo ${{a:-`{0}`}}", "echo $(( $( {0} ) + 1 ))", "[[ $( {0} ) ]]", "echo <( {0} )", "true <<< $( {0} )"),
    *("true <<E\n$( {0} )\nE\n{1}", "true <<E && {0}\na\nE\n", "true <<-E\n\t$( {0} )\n\tE\n", "a=( $( {0} ) )"),
    *("if {0}; then {1}; fi", "case a in a) {0};; esac", "for a in 1; do {0}; done", "time {0}", "command {0}"),
]


def _around(inner):
    scripts = st.builds(lambda by, line: f"{by} {shlex.quote(line)}", st.sampled_from(["eval", "bash -c"]), inner)
    return st.builds(str.format, st.sampled_from(PLACES), inner, inner) | scripts


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    programs = (made := tmp_path_factory.mktemp("shell")) / "bin"
    programs.mkdir()
    (programs / "bash").symlink_to(shutil.which("bash"))
    (programs / "mark").write_text('#!/bin/sh\necho >>"$MARKS"\n')
    (programs / "mark").chmod(0o755)
    return made


def runs_mark(line, folder):
    (marks := folder / "marks").unlink(missing_ok=True)
    environment = {"PATH": os.fspath(folder / "bin"), "MARKS": os.fspath(marks)}
    subprocess.run(["bash", "-c", line], cwd=folder, env=environment, input=b"", capture_output=True, timeout=20)
    return marks.exists()


def test_a_target_that_is_made_of_variables_is_one_word():
    assert not any(isinstance(piece, syntax.Unfamiliar) for piece in syntax.parse("(make) > $a/$b/c.txt"))


@given(line=damaged(st.recursive(COMMANDS, _around, max_leaves=4), TOKENS, most=2))
@example(line="echo ${a:-`mark`}")
@example(line="true\n\\mark")
@example(line="! { mark; }")
@example(line="! a=12>&1 mark")
@example(line="true <<-E\n$\t$( mark )\n\tE\n")
@example(line="time if true; then mark; fi")
def test_a_denied_program_never_runs_unasked(folder, line):
    assume(not re.search(r"\(\s*\)", line))  # A function could call itself.
    policy = Policy(RULES, Workspace(directory=folder, root=folder, user_home=folder))
    assert policy.decide([ShellCommand(line, folder)]).action != "allow" or not runs_mark(line, folder)
