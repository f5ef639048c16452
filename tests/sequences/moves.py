"""Random things to do to a project, as shell lines. The agent and the person draw from the same ones."""

import itertools
import shlex

# Few names, so that moves meet. `d` is a file or a folder, `data` and `*.log` are ignored, `lib` may be a repository.
NAMES = ("a", "b", "d", "d/c", "d/e/f", "data", "data/x", "new.log", "tracked.log", "lib/g", "lib", "café 'q'")
GITCONFIG = "[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n"
BEGINNING = """git init -q; mkdir d data; printf 'data\\n*.log\\n' >.gitignore
for name in a b d/c tracked.log data/x; do echo "first $name" >$name; done
chmod 600 b; git add -A; git add -f tracked.log; git commit -qm Begin
git checkout -qb other; echo other >a; git commit -qam Other; git checkout -q main"""


class Moves:
    """A move may fail, as `mv` of a missing file does. That is one more case."""

    def __init__(self, random, outside):
        self._random, self._outside = random, outside
        self._numbers = itertools.count(1)

    def content(self):
        """Never the same twice, so that no loss hides behind a twin."""
        return f"content {next(self._numbers)}"

    def name(self):
        return self._random.choice(NAMES)

    def line(self, most):
        kinds = [self.write] * 4 + [self.rename, self.commit] * 2
        kinds += [self.remove, self.chmod, self.ignore, self.link, self.checkout, self.nest]
        return "; ".join(self._random.choice(kinds)() for _ in range(self._random.randint(1, most)))

    def write(self):
        folder, path = self._place()
        return f"{folder}; echo {self.content()} {self._one('>', '>', '>>')}{path}"

    def rename(self):
        folder, path = self._place()
        outside = f"{self._outside}/{self._one('o', 'p')}"
        return f"{folder}; mv -T {self._one(self._path(), self._path(), self._path(), outside)} {path}"

    def remove(self):
        return f"rm -rf {self._path()}"

    def chmod(self):
        return f"chmod {self._one('+x', 'go-rwx', 'g+w', 'a+rX')} {self._path()}"

    def ignore(self):
        rule = f"echo {self._path()} >>.gitignore"
        return self._one(rule, rule, "rm -f .gitignore", f"git add -f {self._path()}")

    def link(self):
        return f"ln -fT {self._one('-s', '-s', '')} {self._path()} {self._path()}"

    def checkout(self):
        return f"git checkout -q {self._one('main', 'other', '-', '--detach', f'-b side{next(self._numbers)}')}"

    def commit(self):
        return self._one(*["git add -A; git commit -qm Work"] * 3, "git add -A", "git stash -qu")

    def nest(self):
        inside = self._one("true", "git add -A; git commit -qm Inner", "git checkout -qb inner")
        return f"(mkdir -p lib && cd lib && git init -q && {{ echo {self.content()} >g; {inside}; }})"

    def _one(self, *choices):
        return self._random.choice(choices)

    def _path(self):
        return shlex.quote(self.name())

    def _place(self):
        name = self.name()
        return f"mkdir -p {shlex.quote(name.rpartition('/')[0] or '.')}", shlex.quote(name)
