"""Using the app in a browser."""

import contextlib

from playwright.sync_api import Error, expect

expect.set_options(timeout=90_000)


def choose(page, zone, path):
    path = path.absolute()
    page.locator(f"[data-zone={zone}] input.{'folder' if path.is_dir() else 'files'}").set_input_files(path)


def drag(page, zone, path):
    """From the file manager, which only the browser's own protocol can stand in for."""
    area, session = page.locator(f"[data-zone={zone}]").bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send(
            "Input.dispatchDragEvent", {"type": kind, "x": area["x"] + 9, "y": area["y"] + 9, "data": data}
        )


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    ).last.click()


def shows(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def report_of(page):
    return page.get_by_role("tabpanel")


def open_tab(page, name):
    """Go to a tab of a product."""
    link = page.locator("nav.tabs").get_by_role("link", name=name)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")


def pick(page, label, option):
    """Choose from a list. A form closes its lists when it is redrawn, so this may take another attempt."""
    field = page.get_by_role("combobox", name=label, exact=True)
    expect(field).to_be_attached()
    for _ in range(10):
        with contextlib.suppress(AssertionError, Error):
            field.locator("..").click(timeout=5000)
            page.get_by_role("option", name=option, exact=True).click(timeout=5000)
            expect(page.get_by_role("option")).to_have_count(0, timeout=5000)
            expect(page.locator(".q-dialog .stale")).to_have_count(0, timeout=30_000)
            expect(field).to_have_value(option, timeout=5000)
            return
        if page.get_by_role("option").count():
            page.keyboard.press("Escape")
    raise AssertionError(f"{option} could not be chosen under {label}")


def downloaded(page, menu, item):
    press(page, menu)
    with page.expect_download() as download:
        page.get_by_role("menuitem", name=item, exact=True).click()
    return download.value.path()
