"""Chromium, and in it a host that shows the task card through the official AppBridge."""

import asyncio
import shutil
import subprocess
from contextlib import asynccontextmanager
from functools import cache

from cards import apps_client, wire
from helpers import ROOT
from playwright.async_api import async_playwright, expect

FOREIGN = ROOT / "tests" / "foreign"
CAPABILITIES = {
    name: {}
    for name in ("serverTools", "serverResources", "downloadFile", "updateModelContext", "message")
}
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]

expect.set_options(timeout=20_000)


@asynccontextmanager
async def chromium_page():
    """A page with no network. Fails the test if a script in it throws, or it asks for a URL."""
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    assert program, "These tests need chromium or google-chrome on the PATH."
    errors = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=OFFLINE)
        page = await browser.new_page(offline=True, viewport={"width": 560, "height": 900})
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: errors.append(request.url))
        try:
            yield page
        finally:
            await browser.close()
    assert errors == []


@asynccontextmanager
async def host_of(team, **options):
    """Takes what `apps_client` does."""
    async with apps_client(team, **options) as mcp, chromium_page() as page:
        host = Host(mcp, page)
        await page.expose_function("mcp", host.forward)
        await page.add_script_tag(content=bundled("card_host.mjs"))
        try:
            yield host
        finally:
            for call in host.under_way:
                call.cancel()
            await asyncio.gather(*host.under_way, return_exceptions=True)


class Host:
    def __init__(self, mcp, page):
        self.mcp, self.page = mcp, page
        self.card = page.frame_locator("iframe")
        self.capabilities = dict(CAPABILITIES)
        self.context = {"theme": "light", "locale": "en-GB"}
        self.is_cut_off = False
        self.under_way = set()

    async def call(self, tool, **arguments):
        """As a host does for its model: show the card, make the call, and pass its result on."""
        await self.show(tool, arguments)
        result = wire(await self.mcp.call_tool(tool, arguments))
        await self.page.evaluate("result => bridge.sendToolResult(result)", result)
        self.last_call = tool, arguments, result
        return result.get("structuredContent")

    def start_call(self, tool, **arguments):
        self.under_way.add(call := asyncio.create_task(self.call(tool, **arguments)))
        return call

    async def reopen(self):
        """A new card for the last call, as when its chat is opened again."""
        tool, arguments, result = self.last_call
        await self.show(tool, arguments)
        await self.page.evaluate("result => bridge.sendToolResult(result)", result)

    async def show(self, name, arguments):
        [tool] = [each for each in (await self.mcp.list_tools()).tools if each.name == name]
        [resource] = (await self.mcp.read_resource(tool.meta["ui"]["resourceUri"])).contents
        context = self.context | {"toolInfo": {"tool": wire(tool)}}
        await self.page.evaluate(
            "given => openCard(...given)", [resource.text, self.capabilities, context]
        )
        await self.page.evaluate("given => bridge.sendToolInput({arguments: given})", arguments)

    async def forward(self, method, params):
        if self.is_cut_off:
            raise ConnectionError("The server is away.")
        if method == "resources/read":
            call = self.mcp.read_resource(params["uri"])
        else:
            call = self.mcp.call_tool(params["name"], params["arguments"])
        self.under_way.add(call := asyncio.create_task(call))
        return wire(await call)

    async def heard(self, kind, *, count):
        """What the card has sent the host, once there is that much of it."""
        await self.page.wait_for_function(f"heard.{kind}.length >= {count}")
        return await self.page.evaluate(f"heard.{kind}")

    async def model_was_told(self, words):
        """Wait until the model's context holds these words."""
        latest = "words => heard.contexts.at(-1)?.content[0].text.includes(words)"
        await self.page.wait_for_function(latest, arg=words)

    async def tools_hidden_from_the_model(self):
        tools = [wire(tool) for tool in (await self.mcp.list_tools()).tools]
        return await self.page.evaluate("all => all.filter(isAppOnly).map(t => t.name)", tools)

    def text(self, words):
        return self.card.get_by_text(words)

    def button(self, name):
        return self.card.get_by_role("button", name=name, exact=True)

    async def shows(self, status):
        await expect(self.card.get_by_role("status")).to_have_text(status)


@cache
def bundled(script):
    command = [FOREIGN / "node_modules/.bin/esbuild", "--bundle", FOREIGN / script]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
