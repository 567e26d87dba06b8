.PHONY: soak

SOAK_SEED ?= 1
SOAK_MINUTES ?= 20

soak: install
	$(BIN)/python -m tests.soak --seed $(SOAK_SEED) --minutes $(SOAK_MINUTES)
