"""The command line and the web app find the same jobs."""

from outlast.contracts.forge import PullRequest
from outlast.contracts.workspace import Merged, Workspace, Worktree
from outlast.services import finding, triage
from tests.store.sessions import ROOT, add

CHILD, OTHER = "ses_child123", "ses_other"


async def test_both_searches_look_at_the_same_names_of_a_whole_tree(store):
    await add(store, CHILD, ROOT)
    await add(store, OTHER)
    origin = Workspace(directory="/code/shop/lib", root="/code/shop", user_home="/h")
    pull = PullRequest(number=7, url="https://forge.example/pulls/7", state="open")
    merged = Merged(worktree=Worktree(branch="gone", origin=origin, pull=pull), workspace=origin, commit="c")

    def name(tx):
        tx.sessions.set_identity(ROOT, title="Über", worktree=Worktree(branch="outlast/parser", origin=origin))
        tx.sessions.set_identity(CHILD, title="Port it", merged=(merged,))

    def both(tx, search):
        listed = finding.find(tx, finding.Wanted(search=search), None).folders
        rows = [row for group in triage.inbox(tx, None, "", search, 0, 9).groups for row in group.rows]
        return list(listed), [row.info.id for row in rows]

    await store.write(ROOT, name)
    for search in ("üBER port", "shop/lib", "parser", "child1", "pulls/7"):
        assert await store.read(both, search) == ([ROOT], [ROOT]), search
    for search in ("123", "über other", "%"):
        assert await store.read(both, search) == ([], []), search
    totals = [(await store.read(triage.table, ROOT, None, search, 0, 9)).total for search in ("port", "über")]
    assert totals == [1, 0]
