"""Starts Firefox, and works a report's page as a user would."""

import os
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

PREFIX = Path(os.environ["AMP_TOOLCHAIN"]).parent / "browser"
FIREFOX = PREFIX / "bin/FirefoxApp/firefox"


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = str(FIREFOX)
    options.add_argument("-headless")
    options.enable_bidi = True
    # Naming the driver keeps Selenium from downloading one.
    service = webdriver.FirefoxService(
        str(PREFIX / "bin/geckodriver"),
        env=os.environ | {"LD_LIBRARY_PATH": str(PREFIX / "lib")},
    )
    driver = webdriver.Firefox(options, service)
    driver.set_window_size(1500, 1000)
    return driver


class Page:
    """`find` in a script gives the item of the op, or the group, with a name."""

    PRELUDE = """
        const {nodes, tree, view} = window.ampReport;
        const within = (item, all) =>
          [item, ...(item.open || all && item.children
                     ? item.children.flatMap((it) => within(it, all)) : [])];
        const shown = () => within(tree).filter((item) => !item.open);
        const find = (name) => within(tree, true).find((it) =>
          it.node ? it.node.kind === "op" && it.node.name === name : it.label === name);
    """

    def __init__(self, driver, path):
        self.driver = driver
        driver.get(Path(path).resolve().as_uri())
        self.settle()

    def run(self, script, *arguments):
        return self.driver.execute_script(self.PRELUDE + script, *arguments)

    def settle(self):
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.element(selector).text

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((it) => it.textContent)",
            selector,
        )

    def click(self, selector):
        self.element(selector).click()
        self.settle()

    def search(self, text):
        """Type, and go to the best match."""
        box = self.element("#search")
        box.clear()
        box.send_keys(text, Keys.ENTER)
        self.settle()

    def shown(self):
        """The names of the boxes that are drawn and not open."""
        return self.run("return shown().map((it) => it.node?.name ?? it.label)")

    def locate(self, name):
        return self.run("return view.locate(find(arguments[0]))", name)

    def click_box(self, name):
        at, canvas = self.locate(name), self.element("#canvas")
        x, y = at["x"] - canvas.size["width"] / 2, at["y"] - canvas.size["height"] / 2
        actions = ActionChains(self.driver, duration=0)
        actions.move_to_element_with_offset(canvas, int(x), int(y)).click().perform()
        self.settle()

    def colour_at(self, name, down=0.5, across=0.04):
        """The pixel at that share of a box's height and width."""
        return self.run(
            """const [name, down, across] = arguments, it = find(name);
            const x = (it.left + across * it.width) * view.scale + view.x;
            const y = (it.top + down * it.height) * view.scale + view.y;
            const pixel = view.canvas.getContext("2d").getImageData(x, y, 1, 1).data;
            return pixel[3] ? `rgb(${pixel.slice(0, 3).join(", ")})` : null;""",
            name,
            down,
            across,
        )

    def legend(self):
        return self.run(
            "return Object.fromEntries([...document.querySelectorAll('#legend > *')]"
            ".map((it) => [it.textContent, it.style.backgroundColor]))"
        )
