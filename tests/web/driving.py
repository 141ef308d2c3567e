"""The page as a user handles it."""

import copy

from playwright.sync_api import expect

from betahat import tables


class Workbench:
    def __init__(self, browser, server, **context):
        laptop = {"viewport": {"width": 1366, "height": 900}, "locale": "en-US"}
        self.context = browser.new_context(**laptop | context)
        self.page = page = self.context.new_page()
        self.errors = []
        page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.goto(server.address)

    def another_tab(self):
        other = copy.copy(self)
        other.page = self.context.new_page()
        other.page.goto(self.page.url)
        return other

    def upload(self, name, content):
        self.page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": content})

    def open_demo(self, formula=None):
        self.page.locator(".demo button").first.click()
        expect(self.page.locator(".sheet")).to_be_visible()
        if formula:
            self.step("model")
            self.type_formula(formula)

    def step(self, name, tab=None):
        for place in filter(None, (name, tab)):
            link = self.page.locator(f"nav a[href$='/{place}']")
            link.click()
            expect(link).to_have_attribute("aria-current")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def control(self, label):
        return self.page.get_by_label(label, exact=True)

    def type_formula(self, formula):
        self.page.locator("#formula").fill(formula)
        self.page.locator("#formula").press("Enter")

    def expect_formula(self, formula):
        expect(self.page.locator("#formula")).to_have_value(formula)

    def settle(self):
        expect(self.page.locator("main .card, main .empty").first).to_be_visible()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def column(self, place):
        return self.page.locator(f"tr[data-coefficient] > :nth-child({place})")

    def expect_table(self, fit):
        """The coefficient table shows this fit."""
        found = fit.coefficients
        expect(self.column(1)).to_have_text(found["term"].to_list())
        expect(self.column(2)).to_have_text([str(tables.estimate(x)) for x in found["estimate"]])
        expect(self.column(4)).to_have_text([str(tables.statistic(x)) for x in found["t_value"]])

    def download(self, action):
        with self.page.expect_download() as started:
            action()
        return started.value

    def downloaded_text(self, button):
        self.control("Download as").select_option("md")
        return self.download(self.button(button).click).path().read_text(encoding="utf-8")
