"""Using the app in a browser."""

from playwright.sync_api import expect

expect.set_options(timeout=90_000)


def choose(page, zone, path):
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
    return page.frame_locator("iframe")
