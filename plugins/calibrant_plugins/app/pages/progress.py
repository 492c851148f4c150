"""The progress and the state of a command."""

from nicegui import ui

from calibrant_plugins.app.jobs import Job
from calibrant_plugins.app.outcomes import Outcome
from calibrant_plugins.app.pages.live import action
from calibrant_plugins.app.pages.widgets import box, code, folded, heading, hint, plain_button, sentence
from calibrant_plugins.app.words import _


def kind_of(outcome: Outcome) -> str:
    kinds = {
        "run": _("Calibration run"),
        "compare": _("Comparison of runs"),
        "grid": _("Table for a paper"),
        "explore": _("Data exploration"),
        "export": _("Exported model"),
        "predict": _("Results sheet"),
        "monitor": _("Control charts"),
        "adjust": _("Adjustment"),
        "validate": _("Validation"),
        "suggest": _("Samples for reference analysis"),
    }
    return kinds.get(outcome.kind, outcome.kind)


def state_in_words(state: str) -> tuple[str, str]:
    """Return the text and the kind of a tag. A finished run has none."""
    tags = {
        "running": (_("running"), "plain"),
        "failed": (_("run failed"), "bad"),
        "stopped": (_("stopped"), "doubtful"),
    }
    return tags.get(state, ("", ""))


def show_progress(job: Job) -> None:
    def follow() -> None:
        share, time = job.progress
        bar.set_value(share or 0)
        bar.props(**{"remove" if share else "add": "indeterminate"})
        status.set_text(sentence(time) or _("Starting…"))

    with box("line"):
        heading(_("Working")).classes("grow")
        plain_button(_("Cancel"), action(job.cancel))
    bar = ui.linear_progress(0, show_value=False, size="8px").props("indeterminate")
    bar.props["aria-label"] = _("Working")
    with box("line"):
        status = ui.label(_("Starting…")).classes("grow")
        hint(_("You can leave this page. The job will continue."))
    ui.timer(0.5, follow)


def as_command(outcome: Outcome) -> None:
    """Show how to do the same from the command line."""
    if command := outcome.job.command:
        with folded(_("Equivalent command")):
            hint(_("Run this command in the workspace folder."))
            code(command)
            if outcome.input_recipe.is_file():
                hint(outcome.input_recipe.as_posix())
                code(outcome.input_recipe.read_text("utf-8", "replace"))
