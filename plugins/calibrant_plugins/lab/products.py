"""Products: a model with its versions, specification limits, reading options and a check sample."""

import json
import re
import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

import calibrant as cb
from calibrant.io import is_device_name
from calibrant.messages import at, joined, unknown
from calibrant.samples import stems_of, targets_of
from calibrant_plugins.lab.database import as_json, insert
from calibrant_plugins.lab.record import Record
from calibrant_plugins.lab.specifications import Specifications, checked_specifications, in_words

_NAME = re.compile(r'[^\x00-\x1f<>:"/\\|?*]{1,60}')


@attrs.frozen(kw_only=True)
class Product:
    """The settings of a product at one time.

    Attributes:
        decimals: for each target, the number of decimals of its results; None for classes.
        options: the reading options for its scans.
        check: the id of its check sample; empty if it has none.
    """

    settings_id: int = attrs.field(default=0, eq=False, repr=False)
    name: str
    model_version: int
    model_sha256: str
    decimals: dict[str, int | None] = attrs.field(eq=False, repr=False)
    specifications: Specifications
    options: dict[str, Any]
    check: str

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Product":
        return cls(
            settings_id=row["settings_id"],
            name=row["product"],
            model_version=row["model_version"],
            model_sha256=row["model_sha256"],
            decimals=json.loads(row["targets"]),
            specifications=json.loads(row["specifications"]),
            options=json.loads(row["options"]),
            check=row["check_sample"],
        )

    def is_check(self, sample: str) -> bool:
        """Whether this is the check sample. QC stands for QC_1 and QC_2 too."""
        return bool(self.check) and self.check in (sample, *stems_of([sample]))


def all_settings(connection: sqlite3.Connection) -> dict[int, Product]:
    """The settings of every product at every time, oldest first."""
    rows = connection.execute("SELECT * FROM products ORDER BY settings_id")
    return {row["settings_id"]: Product.of(row) for row in rows}


def current_products(connection: sqlite3.Connection) -> dict[str, Product]:
    return {product.name: product for product in all_settings(connection).values()}


def find_product(connection: sqlite3.Connection, name: str) -> Product | None:
    """Letter case is ignored, as it is in the names of folders on Windows."""
    products = current_products(connection).values()
    return next((product for product in products if product.name.casefold() == str(name).casefold()), None)


def product_named(connection: sqlite3.Connection, name: str) -> Product:
    product = find_product(connection, name)
    if product is None:
        raise unknown(cb.Message("product"), str(name), list(current_products(connection)))
    return product


def set_product(
    record: Record,
    name: str,
    model_sha256: str | None = None,
    *,
    specifications: Mapping[str, Any] | None = None,
    check: str | None = None,
    options: Mapping[str, Any] | None = None,
    reason: str = "",
    adjusts: tuple[Product, str] | None = None,
) -> Product:
    """Add a product, or change the settings that are given.

    For an adjustment, `adjusts` has the settings that it started from, and what was done.
    """
    with record.changing() as change:
        old = find_product(change.connection, name)
        if adjusts and old and old.model_version != adjusts[0].model_version:
            raise cb.CalibrantError(
                "the product got another model while this one was being adjusted. Try again",
                code="product_changed",
            )
        start = old or _first_settings(name, model_sha256)
        model_sha256 = model_sha256 or start.model_sha256
        model = record.model(model_sha256)
        new = Product(
            name=start.name,
            model_version=start.model_version + (model_sha256 != start.model_sha256),
            model_sha256=model_sha256,
            decimals={target.name: target.decimals if target.range else None for target in targets_of(model)},
            specifications=checked_specifications(
                start.specifications if specifications is None else specifications, model
            ),
            options=_checked_options(start.options | dict(options or {})),
            check=start.check if check is None else str(check).strip(),
        )
        if old and new == old:
            return old
        action = "change_product" if old else "add_product"
        description = joined(_changes(start, new, adjusts[1] if adjusts else ""))
        settings_id = insert(
            change.connection,
            "products",
            event_id=change.add_event(new.name, "adjust" if adjusts else action, description, reason),
            product=new.name,
            model_version=new.model_version,
            model_sha256=new.model_sha256,
            targets=as_json(new.decimals),
            specifications=as_json(new.specifications),
            options=as_json(new.options),
            check_sample=new.check,
        )
    return attrs.evolve(new, settings_id=settings_id)


def _first_settings(name: str, model_sha256: str | None) -> Product:
    if (
        not isinstance(name, str)
        or not _NAME.fullmatch(name)
        or name != name.strip(". ")
        or is_device_name(name)
    ):
        raise cb.CalibrantError(
            "{name!r} cannot name a product, because it must also name a folder. Use up to 60 characters, "
            'without < > : " / \\ | ? * and without a dot or a space at either end',
            code="invalid_product_name",
            name=name,
        )
    if not model_sha256:
        raise cb.CalibrantError("{name!r} is a new product, so it needs a model", code="no_model", name=name)
    return Product(
        name=name, model_version=0, model_sha256="", decimals={}, specifications={}, options={}, check=""
    )


def _checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name in given.keys() & {"references", "join", "path"}:
        with at(name):
            raise cb.CalibrantError(
                "this option does not apply to a product. Add reference values after the scans were measured",
                code="option_does_not_apply",
            )
    return dict(json.loads(as_json(cb.Source.from_plain(given).options)))


def _changes(old: Product, new: Product, adjustment: str) -> Iterator[str]:
    if new.model_version != old.model_version:
        yield cb.Message(
            "Model version {version} ({sha256}) is in use.",
            version=new.model_version,
            sha256=new.model_sha256[:12],
        )
        yield adjustment
    if new.specifications != old.specifications:
        yield cb.Message("Specification limits: {limits}.", limits=in_words(new.specifications))
    if new.options != old.options:
        options = cb.listing([f"{name} = {value}" for name, value in new.options.items()], 20)
        yield cb.Message("Reading options: {options}.", options=options)
    if new.check != old.check:
        yield cb.Message("Check sample: {sample}.", sample=new.check or cb.Message("none"))
