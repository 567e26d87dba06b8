.PHONY: bench lock-peers

# make bench ARGS="fanout chain --rounds 5"
bench: install .venv-peers/installed
	@.venv/bin/python -m tests.bench $(ARGS)

.venv-peers/installed: tests/bench/peers.lock | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv-peers
	$(UV) pip sync --quiet --compile-bytecode --python .venv-peers $<
	touch $@

lock-peers: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		tests/bench/peers.in --output-file tests/bench/peers.lock
