# make bench [HEAPTRACK=path] [BENCH_FLAGS='--only lua,pairs --runs 1']
.PHONY: bench bench-runtimes bench-service bench-sampling bench-scale bench-aarch64
HEAPTRACK ?= heaptrack

bench: all
	bench/compare.py $(BENCH_FLAGS) 'heaptrack=$(HEAPTRACK) --record-only' 'xtrack=$(BUILD)/bin/xtrack --native-only' \
		'libunwind=$(BUILD)/bin/xtrack --native-only --unwinder libunwind'

bench-sampling: all
	bench/compare.py $(BENCH_FLAGS) 'sampled=$(BUILD)/bin/xtrack --sample'

bench-runtimes: all
	bench/runtimes.py $(BENCH_FLAGS) $(abspath $(BUILD))/bin/xtrack

bench-scale: all
	bench/scale.py $(BUILD)/bin/xtrack $(HEAPTRACK)

bench-service: all
	bench/service.py $(BENCH_FLAGS) $(BUILD)/bin

bench-aarch64:
	scripts/in-debian trixie tests/aarch64/run bench
