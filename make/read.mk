# The speed of `read`, beside Google's Python client.

.PHONY: bench-read
bench-read: build $(EMULATORS_MADE)
	$(DEPS)/emulators/bin/python bench/read.py $(abspath $(BUILD))/bqhaul $(BENCH_READ_FLAGS)
