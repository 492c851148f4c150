"""Excluding scans with a reason, and listing those that are excluded."""

import collections

import numpy as np
from nicegui import ui

import calibrant as cb
from calibrant_plugins.app.contents import Contents
from calibrant_plugins.app.datasets import DataSet, Exclusion, scan_names
from calibrant_plugins.app.exploring import Exploration
from calibrant_plugins.app.pages.live import action
from calibrant_plugins.app.pages.widgets import (
    box,
    dialog,
    dialog_buttons,
    folded,
    heading,
    hint,
    is_filled,
    quiet_button,
    text_field,
)
from calibrant_plugins.app.words import _, shown


async def ask(dataset: DataSet, found: Exploration, rows: cb.Ints) -> None:
    names = found.names
    others = np.setdiff1d(found.with_replicates(rows), rows)

    def submit() -> None:
        if is_filled(reason, _("Enter the reason for the exclusion.")):
            asking.submit(reason.value.strip())

    one = _("Exclude {name}?", name=names[rows[0]])
    with dialog(one if len(rows) == 1 else _("Exclude {n} scans?", n=len(rows))) as asking:
        if len(rows) > 1:
            ui.label(shown(cb.listing(names[rows])))
        elif remark := found.reasons[rows[0]]:
            ui.label(_("Possible outlier: {reason}", reason=remark))
        hint(
            _(
                "Exclude a sample only if you know what went wrong. Otherwise the error estimate will be "
                "optimistically biased."
            )
        )
        reason = text_field(_("Reason"), placeholder=_("for example, a bubble in the sample cup"))
        reason.props("autofocus maxlength=200").on("keydown.enter", submit)
        whole = ui.checkbox(
            _("Also exclude the replicate scans: {names}", names=cb.listing(names[others], 4))
        )
        whole.set_visibility(bool(others.size))
        dialog_buttons(asking, _("Exclude"), submit)
    if why := await asking:
        chosen = found.with_replicates(rows) if whole.value else rows
        dataset.exclude(found.contents, found.rows[chosen].tolist(), why)


def show(dataset: DataSet, contents: Contents) -> None:
    """List the exclusions by their reason."""
    by_reason = collections.defaultdict(list)
    for exclusion in dataset.exclusions(contents):
        by_reason[exclusion.reason].append(exclusion)
    if not (contents.spectra and by_reason):
        return
    present = scan_names(contents.spectra)

    def name_of(exclusion: Exclusion) -> str:
        names = dict.fromkeys(present[exclusion.rows].tolist())
        return cb.listing(names, 4) if names else _("{name} (no longer in the data set)", name=exclusion.name)

    heading(_("Excluded"), 3)
    with box("stack rows"):
        for reason, group in by_reason.items():
            with box("line"):
                ui.label(shown(cb.listing(map(name_of, group), 4))).classes("strong")
                ui.label(reason).classes("grow soft")
                quiet_button(_("Restore"), action(dataset.restore, group))
                if len(group) > 1:
                    with folded(_("All {n} scans", n=len(group))).style("width: 100%"), box("line"):
                        for each in group:
                            text = _("Restore {name}", name=name_of(each))
                            quiet_button(text, action(dataset.restore, [each]))
