"""Nothing that exists only in a worktree goes with it."""

import shutil
import sys

import pytest

from outlast.base.errors import OutlastError
from outlast.workspaces.worktrees.files import InTheWay
from tests.support.trees import BRANCH, sample

COMMIT = "echo PRECIOUS >p; git add p; git commit -qm P"
NESTED = f"git init -q $dir; cd $dir; {COMMIT}; git rm -q p; git commit -qm Gone"

# What the job does, and a word of what must be said of it after a merge.
HIDING_PLACES = {
    "ignored": ("mkdir out; echo PRECIOUS >out/p", "out/p"),
    "ignored by its own rule": ("mkdir d; echo '*' >d/.gitignore; echo PRECIOUS >d/p", "d/p"),
    "a name that is no text": ("mkdir out; echo PRECIOUS >\"$(printf 'out/\\377\\nx')\"", "out/"),
    "overlooked": ("git update-index --assume-unchanged f; echo PRECIOUS >f", ""),
    "only staged": ("echo PRECIOUS >f; git add f; echo later >f", "outlast-kept/"),
    "detached": (f"git checkout -q --detach; {COMMIT}", ""),
    "detached and left": (f"git checkout -q --detach; {COMMIT}; git checkout -q {BRANCH}", "outlast-kept/"),
    "its own branch, left": (f"{COMMIT}; git checkout -q -b other HEAD~", "outlast-kept/"),
    "another branch": (f"git checkout -qb other; {COMMIT}; git checkout -q {BRANCH}", "commits on other"),
    "stashed": ("echo PRECIOUS >f; git stash -q", "git stash apply"),
    "a repository inside": (f"dir=inner; {NESTED}", "inner"),
    "an ignored repository": (f"dir=out/inner; {NESTED}", "out/inner"),
    "a committed repository": (f"(dir=inner; {NESTED}); git add inner 2>&1; git commit -qm Inner", "inner"),
}
IN_A_SUBMODULE = {
    "edited": "echo PRECIOUS >code",
    "ignored": "echo PRECIOUS >a.log",
    "committed": COMMIT,
    "on a branch": f"git checkout -qb side; {COMMIT}; git checkout -q --detach HEAD~",
    "stashed": "echo PRECIOUS >code; git stash -q",
}


@pytest.mark.parametrize("place", sample(HIDING_PLACES))
def test_work_outlives_a_removal_and_a_merge(trees, place):
    line, word = HIDING_PLACES[place]
    trees.start(line)
    said = trees.merge()
    assert trees.has("PRECIOUS") and word in said and not trees.checkout.folder.exists()
    assert trees.person("git worktree list").count("\n") == 0


@pytest.mark.parametrize("place", sample(["overlooked", "ignored", "detached", "only staged", "a repository inside"]))
def test_work_that_was_never_merged_is_kept_and_named(trees, place):
    trees.start(HIDING_PLACES[place][0])
    assert "kept" in trees.remove().lower() and trees.has("PRECIOUS")


@pytest.mark.parametrize("place", sample(IN_A_SUBMODULE))
def test_work_in_a_submodule_outlives_a_merge(trees, place):
    trees.add_submodule()
    trees.start(f"cd lib; {IN_A_SUBMODULE[place]}")
    assert "lib" in trees.merge() and trees.has("PRECIOUS")


def test_a_conflict_in_a_submodule_stops_the_whole_merge(trees):
    trees.add_submodule()
    trees.start("echo PRECIOUS >lib/code; echo new >made")
    trees.person("echo mine >lib/code")
    with pytest.raises(OutlastError, match="lib/code"):
        trees.merge()
    assert trees.person("cat lib/code; test ! -e made") == "mine"
    trees.person("git -C lib checkout -q code")
    trees.merge()
    assert trees.person("cat lib/code made") == "PRECIOUS\nnew"


def test_a_subagent_has_its_parents_edits_in_a_submodule_and_adds_its_own(trees):
    trees.add_submodule()
    trees.person("echo draft >lib/draft; rm -r ../lib/.git")
    trees.start("cp lib/draft lib/copy; cp lib/code made", uncommitted=True)
    trees.merge(as_subagent=True)
    assert trees.person("cat lib/copy made; git branch") == "draft\nv1\n* main" and not trees.checkout.folder.exists()


def test_an_ignored_file_never_replaces_the_persons(trees):
    trees.start("mkdir out; echo PRECIOUS >out/p")
    trees.person("mkdir out; echo mine >out/p")
    assert "out/p" in trees.merge() and trees.person("cat out/p ../home/kept/*/out/p") == "mine\nPRECIOUS"


def test_a_link_to_the_worktree_is_no_copy(trees):
    trees.start("mkdir out; echo PRECIOUS >out/p")
    trees.person(f"ln -s {trees.checkout.folder}/out out")
    trees.merge()
    assert trees.has("PRECIOUS")


def test_what_set_up_made_goes_unless_the_job_changed_it(trees):
    trees.hook("post-checkout", "mkdir out; echo dep >out/dep; echo dep >out/patched; echo dep >generated; exit 1")
    assert "post-checkout hook failed" in trees.start("echo PRECIOUS >out/patched")
    trees.merge()
    assert trees.person("ls . out") == ".:\nf\nout\n\nout:\npatched" and not trees.checkout.folder.exists()


def test_installed_packages_go_but_not_an_edit_of_one(trees):
    trees.person("printf 'node_modules\\n__pycache__\\n' >>.gitignore; git commit -qam Ignore")
    trees.start(
        "mkdir -p node_modules/a __pycache__; touch __pycache__/a.pyc; touch -t 202001010000 node_modules/a/stock.js;"
        "touch node_modules/.package-lock.json; echo PRECIOUS >node_modules/a/edited.js"
    )
    assert "before their last install: node_modules." in trees.merge()
    assert trees.person("ls; cd ../home/kept/*; find . -type f") == "f\n./node_modules/a/edited.js"


def test_packages_that_only_set_up_installed_go_without_a_word(trees):
    trees.person("echo node_modules >>.gitignore; git commit -qam Ignore")
    install = "mkdir node_modules; touch -t 202001010000 node_modules/stock.js; touch node_modules/.package-lock.json"
    trees.hook("post-checkout", install)
    trees.start("echo work >f")
    assert "node_modules" not in trees.merge() and not trees.checkout.folder.exists()


def test_what_the_job_wrote_in_a_virtualenv_outlives_a_later_install(trees):
    def install(name):
        record = f"{name}.py,,\\n{name}.dist-info/RECORD,,\\n../../../bin/{name},,\\n"
        return (
            f"touch {name}.py ../../../bin/{name}; mkdir {name}.dist-info; printf '{record}' >{name}.dist-info/RECORD"
        )

    trees.start(
        f"mkdir out; echo >out/own.py; {sys.executable} -m venv --without-pip out; cd out/lib/*/site-packages;"
        f"{install('a')}; until [ a.py -nt a.dist-info/RECORD ]; do echo edit >a.py; done; {install('b')}"
    )
    trees.merge()
    assert sorted(path.name for path in trees.home.path.glob("kept/**/*") if path.is_file()) == ["a.py", "own.py"]


def test_what_a_clean_filter_leaves_out_is_neither_overwritten_nor_removed(trees):
    trees.person(
        "git config filter.strip.clean 'sed /^out:/d'; echo '*.nb filter=strip' >.gitattributes;"
        "echo v1 >a.nb; echo v1 >b.nb; git add .; git commit -qm Notebooks"
    )
    trees.start("printf 'v2\\nout:PRECIOUS\\n' >a.nb; echo v2 >b.nb")
    trees.person("echo out:mine >>b.nb; git add b.nb")
    with pytest.raises(InTheWay, match=r": b\.nb\."):
        trees.merge()
    trees.person("echo v1 >b.nb; git add b.nb")
    assert trees.merge().endswith("no other copy: a.nb.") and trees.has("PRECIOUS")


@pytest.mark.parametrize("is_wanted", sample([False, True]))
def test_a_submodule_is_fetched_only_if_the_person_has_initialised_it(trees, is_wanted):
    trees.add_submodule()
    trees.person("git submodule deinit -q -f lib" + "; git submodule init -q lib" * is_wanted)
    before, said = trees.person("cat .git/config"), trees.start()
    assert (trees.checkout.folder / "lib/code").exists() == is_wanted == ("lib is empty" not in said)
    assert trees.person("cat .git/config") == before


def test_a_worktree_that_cannot_be_checked_stays(trees):
    trees.start("echo PRECIOUS >p")
    shutil.rmtree(trees.project / ".git")
    assert str(trees.checkout.folder.name) in trees.remove() and trees.has("PRECIOUS")


def test_a_branch_outlives_its_folder_if_it_has_commits(trees):
    trees.start(COMMIT)
    shutil.rmtree(trees.checkout.folder)
    assert f"{BRANCH} is kept" in trees.remove() and trees.has("PRECIOUS")


def test_force_names_what_it_deletes(trees):
    trees.start(f"{COMMIT}; mkdir out; echo >out/x")
    said = trees.remove(force=True)
    assert "out/x" in said and BRANCH in said and not trees.has("PRECIOUS")


def test_a_new_worktree_takes_over_no_branch(trees):
    trees.person(f"git checkout -qb {BRANCH}; {COMMIT}; git checkout -q main")
    trees.start()
    assert trees.remove() == "" and trees.person(f"git show {BRANCH}:p") == "PRECIOUS"
