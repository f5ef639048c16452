"""A surface is a list of facts for each subject. A later one must have them all, and require nothing more."""

REQUIRES = "requires "


def broken(promised, current):
    found = []
    for subject, facts in promised.items():
        if (now := current.get(subject)) is None:
            found.append(f"{subject}: is gone")
            continue
        lost = (fact for fact in facts if fact not in now and not fact.startswith(REQUIRES))
        found += [f"{subject}: no longer {fact}" for fact in lost]
        found += [f"{subject}: now {fact}" for fact in now if fact.startswith(REQUIRES) and fact not in facts]
    return found


def as_text(surface):
    return "".join(f"{subject}\n" + "".join(f"    {fact}\n" for fact in facts) for subject, facts in surface.items())


def from_text(text):
    surface, facts = {}, []
    for line in text.splitlines():
        if line.startswith(" "):
            facts.append(line.strip())
        else:
            facts = surface[line] = []
    return surface
