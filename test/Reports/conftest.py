import pytest
from browser import FIREFOX, Page, start_firefox
from scratch import in_a_folder_of_its_own  # noqa: F401


@pytest.fixture(scope="session")
def firefox():
    if not FIREFOX.exists():
        pytest.skip("there is no browser yet; ./dev test --all installs one")
    driver = start_firefox()
    yield driver
    driver.quit()


@pytest.fixture
def open_page(firefox):
    """Opens r.html. Any error in its scripts fails the test."""
    errors = []
    handler = firefox.script.add_javascript_error_handler(errors.append)
    yield lambda: Page(firefox, "r.html")
    firefox.script.remove_javascript_error_handler(handler)
    assert not errors
