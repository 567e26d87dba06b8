.PHONY: chaos

CHAOS_SEED ?= 1

chaos: install
	$(BIN)/python -m tests.chaos --seed $(CHAOS_SEED) --calls 20000 --faults 50
