"""`@file` in a prompt."""

from outlast.contracts.workspace import Workspace
from outlast.services.mentions import mentioned


def test_the_first_twenty_files_count_and_decorators_do_not(tmp_path):
    for file in (files := [tmp_path / f"{number}.txt" for number in range(21)]):
        file.write_text("words")
    prompt = " ".join([*(f"@decorator{number}" for number in range(30)), *(f"@{file.name}" for file in files)])
    assert mentioned(prompt, Workspace(directory=tmp_path, root=tmp_path, user_home=tmp_path)) == files[:20]
