"""Takes docs/images/card.png anew: `python tests/screenshot.py`, after `make test-outside`."""

import asyncio
import os
from tempfile import TemporaryDirectory

from browser import host_of
from helpers import ROOT
from playwright.async_api import expect
from test_card_in_browser import TRAVEL, choose_a_flight

FRAME = "body { zoom: 2 } iframe { outline: 1px solid #d0d4da; outline-offset: -1px }"


async def main():
    async with host_of(TRAVEL) as host:
        host.context["styles"] = {"variables": {"--font-sans": "Inter, system-ui"}}
        await choose_a_flight(host)
        await expect(host.button("Approve")).to_be_enabled()
        await host.page.set_viewport_size({"width": 1040, "height": 1400})
        await host.page.add_style_tag(content=FRAME)
        await host.page.mouse.move(0, 0)
        await host.page.locator("iframe").screenshot(path=ROOT / "docs/images/card.png")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ.update(TEAMPORT_STORE=folder, TRAVEL_BOOKINGS=f"{folder}/bookings.sqlite3")
        asyncio.run(main())
