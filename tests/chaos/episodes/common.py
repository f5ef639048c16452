from tests.chaos import checker
from tests.support.http import client_of
from tests.support.scripts import call
from tests.support.waiting import until


def append(mark, file="log"):
    return call("edit", filePath=file, oldString="end", newString=f"{mark}\nend")


def differences(found, expected):
    return [] if found == expected else [(checker.TREE, (found, expected))]


def files(folder):
    return {name: text for name, text in checker.files_in(folder, but=".git").items() if text}


async def server_of(lab):
    """For commands on which faults should fall. It keeps the environment that it was lent."""
    return client_of(await until(lambda: lab.outlast.status().server, "the stack"))
