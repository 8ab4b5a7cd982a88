"""Draws the race: on each row, our speed over that of the fastest peer."""

from pathlib import Path


def draw(speedups: dict[str, dict[str, float]], level: float, path: Path) -> None:
    """`speedups` goes by our engine, then by row."""
    import matplotlib
    from matplotlib.figure import Figure

    rows = list(next(iter(speedups.values())))
    figure = Figure(figsize=(7.5, 1.2 + 0.28 * len(rows)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(speedups)
    for index, (engine, ratios) in enumerate(speedups.items()):
        places = [row - 0.4 + (index + 0.5) * height for row in range(len(rows))]
        bars = axes.barh(places, [ratios[row] - 1 for row in rows], height, left=1, label=engine)
        labels = [f"{ratios[row]:.1f}{', lost' * (ratios[row] * level < 1)}" for row in rows]
        axes.bar_label(bars, labels, padding=2, fontsize=7)
    most = max(max(ratios.values()) for ratios in speedups.values())
    axes.axvspan(1 / level, level, color="0.88", zorder=0, label="level")
    axes.set_xscale("log")
    axes.set_xlim(0.3, 2 * max(most, 1))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("speed over the fastest peer")
    axes.set_yticks(range(len(rows)), rows, fontsize=8)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.legend(loc="lower right")
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "race"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
