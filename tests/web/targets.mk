.PHONY: bench-dashboard screenshot
CALLS ?= 100000

bench-dashboard: install
	@.venv/bin/python -m tests.web.measure $(CALLS)

screenshot: install
	.venv/bin/python -m tests.web.screenshot docs/dashboard.png
