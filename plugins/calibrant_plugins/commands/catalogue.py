"""Commands that show what is installed."""

import json
from pathlib import Path

import click


@click.command()
@click.argument("name", required=False)
@click.option("--schema", is_flag=True, help="Print a JSON Schema of recipes, for editors.")
def steps(name: str | None, schema: bool) -> None:
    """List the installed steps, or explain one."""
    from calibrant.catalogue import (
        STEP_KINDS,
        describe,
        explanation,
        parameters,
        recipe_schema,
        registry,
        summary,
    )
    from calibrant.cli.output import show, table

    entry = registry().find(name, "step", *STEP_KINDS) if name else None
    if schema:
        click.echo(json.dumps(recipe_schema(), indent=1))
    elif entry:
        show(
            f"{entry.name}: a {entry.kind} from {entry.package} {entry.version}", "", explanation(entry.item)
        )
        rows = [
            (
                each.name,
                "required" if each.required else _flow(each.default),
                describe(each.kind),
                each.meaning,
            )
            for each in parameters(entry.item)
        ]
        show(
            "", table(["Parameter", "Default", "Takes", "Meaning"], rows) if rows else "It has no parameters."
        )
    else:
        entries = [
            entry
            for kind in (*STEP_KINDS, "reader", "diagnostic", "exporter")
            for entry in registry().of(kind)
        ]
        rows = [(entry.name, entry.kind, entry.package, summary(entry.item)) for entry in entries]
        show(table(["Name", "Kind", "Package", "What it does"], rows))


def _flow(value: object) -> str:
    return json.dumps(value).replace('"', "")


@click.command()
@click.argument("name", required=False)
def recipes(name: str | None) -> None:
    """List the standard recipes, or print one, ready to edit."""
    from calibrant.catalogue import registry
    from calibrant.cli.output import show, table

    if name:
        click.echo(Path(registry().find(name, "recipe", "recipe").item).read_bytes(), nl=False)
        return
    rows = [
        (entry.name, entry.package, Path(entry.item).read_text("utf-8").partition("\n")[0].lstrip("# "))
        for entry in registry().of("recipe")
    ]
    show(table(["Name", "Package", "What it does"], rows))
