.PHONY: fuzz

FUZZ_SEED ?= 1
FUZZ_SECONDS ?= 60
FUZZ_KILOBYTES ?= 3000000

# Each property gets FUZZ_SECONDS of CPU. For one reader: make fuzz ARGS="-k items"
fuzz: install
	ulimit -v $(FUZZ_KILOBYTES) && FUZZ_SEED=$(FUZZ_SEED) FUZZ_SECONDS=$(FUZZ_SECONDS) \
		$(BIN)/pytest tests/fuzz -rP --timeout $$((180 + 10 * $(FUZZ_SECONDS))) $(ARGS)
