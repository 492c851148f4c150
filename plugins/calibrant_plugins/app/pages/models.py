"""Putting a model to use: as a new product, or as the next version of one."""

from pathlib import Path
from typing import Any

from nicegui import run, ui

import calibrant as cb
from calibrant.metrics import metric
from calibrant_plugins.app import workspace
from calibrant_plugins.app.pages.live import action
from calibrant_plugins.app.pages.widgets import dialog, dialog_buttons, hint, select, text_field
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import Routine, lab
from calibrant_plugins.app.words import _, shown


def error_in_words(statistics: dict[str, Any], error_name: str = "RMSECV") -> str:
    """The cross-validated error or accuracy of one target. It is empty if the model was not validated."""
    for title, key in ((_("accuracy"), "accuracy_cv"), (shown(error_name), "rmsecv")):
        if value := metric(statistics, key):
            return f"{title} {shown(value)}"
    return ""


def errors_of(model: cb.Model) -> list[str]:
    texts = []
    for name in model.targets:
        calibration = model[name].calibrations[0]
        error = error_in_words(calibration.metrics.get(name, {}), calibration.error_name)
        texts.append(f"{name}: {error}" if error else name)
    return texts


async def use_model(model_file: Path, name: str) -> None:
    model = await run.io_bound(cb.load, model_file)
    if routine := Routine.using(model):
        ui.navigate.to(link("/routine", model=routine.name))
    else:
        await ask_for_product(model, name, workspace.settings_of(model_file.parent).get("nested"))


async def ask_for_product(model: cb.Model, name: str, nested: Any = None, **options: Any) -> None:
    """Ask which product is to use the model, and open it. A new one gets these reading `options`."""

    def submit() -> None:
        if product.value:
            lab().add_product(product.value, model, reason=reason.value.strip())
            routine = Routine.named(product.value)
        else:
            routine = Routine.new(new_name.value.strip(), model, reason.value.strip(), **options)
        workspace.change(routine.folder, nested=nested)
        asking.close()
        ui.navigate.to(link("/routine", model=routine.name))

    products = {"": _("a new product")}
    products |= {known: _("the next version of {product}", product=known) for known in lab().products}
    with dialog(_("Use for new scans")) as asking:
        hint(
            _(
                "A product is a material that you analyse. It keeps its results and every version of its "
                "model."
            )
        )
        ui.label(" · ".join(errors_of(model)))
        product = select(
            _("Use the model as"), products, "", lambda known: new_name.set_visibility(not known)
        )
        product.set_visibility(len(products) > 1)
        new_name = text_field(_("Name of the product"), name).props("autofocus maxlength=60")
        reason = text_field(_("Note for the history (optional)")).props("maxlength=200")
        use = action(submit)
        for field in (new_name, reason):
            field.on("keydown.enter", use)
        dialog_buttons(asking, _("Use"), use)
    await asking
