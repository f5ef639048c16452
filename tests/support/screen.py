"""What the terminal UI shows."""

from tests.support.waiting import until


def text_on(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def shows(app, words):
    await until(lambda: words in text_on(app), f"the screen to show {words!r}", timeout=60)
