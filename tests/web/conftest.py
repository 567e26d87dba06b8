from contextlib import closing

import pytest

from tests.web.support import NO_CHROMIUM, chromium, find_chromium

_PATIENCE_MILLISECONDS = 90_000


@pytest.fixture
def page():
    """Any error in the page's scripts, or breach of its content security policy, fails the test."""
    from playwright.sync_api import expect

    if not find_chromium():
        pytest.fail(NO_CHROMIUM, pytrace=False)
    expect.set_options(timeout=_PATIENCE_MILLISECONDS)
    problems = []
    with chromium() as browser, closing(browser.new_context()) as context:
        context.set_default_timeout(_PATIENCE_MILLISECONDS)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
        yield page
    assert not problems
