# `outlast run --attempts N`: several tries at one job. A judge compares those that pass, and the best one lands.

import json

prompt, until = args["prompt"], args.get("until")
schema = json.loads(args.get("schema", "null"))
models = [None if name == "-" else name for name in args.get("models", "-").split()]  # "-" is the usual one.
passed: dict[int, Job] = {}


async def attempt(number: int) -> None:
    model = models[(number - 1) % len(models)]
    title, key = f"Attempt {number}: {prompt}", f"attempt {number}"
    job = await agent(prompt, model=model, until=until, schema=schema, worktree=True, title=title, key=key)
    passed[number] = job


async def judge(numbers: list[int]) -> int:
    shown = [
        f'<attempt number="{number}">\n{passed[number].text}\n\n{await diff(passed[number])}\n</attempt>'
        for number in numbers
    ]
    question = (
        "Several attempts were made at one task. Choose the one that a careful maintainer would merge: "
        "right and whole first, then small and clear. Go by the patches, not by what their authors say. "
        f"Your own files are as they were before.\n\n<task>\n{prompt}\n</task>\n\n" + "\n\n".join(shown)
    )
    fields = {"why": {"type": "string"}, "winner": {"type": "integer", "enum": numbers}}
    shape = {"type": "object", "properties": fields, "required": ["winner"]}
    verdict = (await agent(question, agent="outlast-reviewer", schema=shape, title="Judge")).result
    print(f"Attempt {verdict['winner']} wins. {verdict.get('why', '')}")
    return verdict["winner"]


phase("Trying")
count = int(args["attempts"])
try:
    await each(range(1, count + 1), attempt, limit=count)
except RuntimeError:
    if not passed:
        raise

phase("Judging")
numbers = sorted(passed)
winner = passed[await judge(numbers) if len(numbers) > 1 else numbers[0]]

phase("Landing")
await land(winner, message=prompt)
for number in numbers:
    if passed[number].id != winner.id:
        await discard(passed[number])
        print(f"Attempt {number}: outlast diff {passed[number].id}")
(await play("owner", json.loads(args["pr"]) | {"done": winner.text or "Done."})).text if "pr" in args else winner.text
