"""Draws the table "Beside the peers" of the benchmarks' page: `python docs/pictures/plot.py`."""

import re
from pathlib import Path

from matplotlib import pyplot

HERE = Path(__file__).parent
PANELS = ("A step that reads 4 KB (ms)", "kill -9 to moving again (s):\nat step 10", "at step 1,000")

table = (HERE.parent / "benchmarks.md").read_text().partition("| System |")[2].partition("\n\n")[0]
rows = [[cell.strip() for cell in line.split("|")[1:]] for line in table.splitlines()[2:]]

figure, panels = pyplot.subplots(1, len(PANELS), figsize=(10, 2.8), sharey=True, layout="constrained")
for column, (panel, title) in enumerate(zip(panels, PANELS, strict=True), 1):
    numbers = [re.sub(r"[^\d.]", "", row[column]) for row in rows]
    colours = ["#2563eb" if row[0] == "outlast" else "#a8b0bb" for row in rows]
    bars = panel.barh([row[0] for row in rows], [float(number or 0) for number in numbers], color=colours)
    panel.bar_label(bars, [number or "not measured" for number in numbers], padding=3, fontsize=9)
    panel.set_title(title, loc="left", fontsize=10)
    panel.margins(x=0.15)
    panel.xaxis.set_visible(False)
    panel.tick_params(left=False)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
panels[0].invert_yaxis()
figure.savefig(HERE / "peers.png", dpi=130)
