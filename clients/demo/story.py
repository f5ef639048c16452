"""The demo's repository, and the lines that its scripted model speaks."""

import shlex
import subprocess
import sys
from pathlib import Path

from outlast.clients.demo.scripted import Call, Reply, Request

PROMPT = "The test fails. Find out why, and fix it."
RUN_LOG = "runs.log"

_FILES = {
    ".gitignore": f"{RUN_LOG}\n__pycache__/\n",
    "prices.py": "def discounted(price, percent):\n    return price - price * percent\n",
    "test_prices.py": f"""import time
import unittest

from prices import discounted


class Discounts(unittest.TestCase):
    def test_ten_percent_off(self):
        with open("{RUN_LOG}", "a") as log:
            log.write("one run\\n")
        self.assertEqual(discounted(200, 10), 180)
        time.sleep(3)  # Long enough to be interrupted.
""",
}
_TEST = Call("bash", {"command": f"{shlex.quote(sys.executable)} -B -m unittest -q"})
_FIX = Call("edit", {"filePath": "prices.py", "oldString": "price * percent", "newString": "price * percent / 100"})
_STEPS = [
    Reply("I will run the test first.", [_TEST]),
    Reply(calls=[Call("read", {"filePath": "prices.py"})]),
    Reply("The percentage is never divided by 100.", [_FIX]),
    Reply("Now the test again.", [_TEST]),
]
TEST_RUNS = sum(_TEST in step.calls for step in _STEPS)


def make_repository(folder: Path) -> None:
    for name, content in _FILES.items():
        (folder / name).write_text(content)
    subprocess.run(["git", "init", "--quiet", folder], check=True, capture_output=True)


def script(request: Request) -> Reply:
    if request.step < len(_STEPS):
        return _STEPS[request.step]
    if passed(request):
        return Reply("Fixed: prices.py:2 took the percentage for a fraction. The test passes.")
    return Reply("The test still fails.")


def passed(request: Request) -> bool:
    return bool(request.contents("tool")[-1].endswith("Exit code: 0"))
