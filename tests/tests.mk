# Unit tests, end-to-end tests and fuzzers.
.PHONY: test-programs check check-all check-unit check-e2e check-cases check-shared check-pythons check-sanitizers check-threads check-portable fuzz

PYTHON ?= /usr/bin/python3
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(OMITTED),$(wildcard tests/unit/test_*.c)))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/unit/support_*.c))
E2E_TESTS := $(patsubst tests/e2e/test_%.py,%,$(wildcard tests/e2e/test_*.py))

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(ARCHIVES)
	@mkdir -p $(@D)
	$(Q)$(LINK) -o $@ $^ -lcmocka $(XT_LDLIBS)

# This one links the shim's end of the rings.
$(BUILD)/tests/unit/test_rings: $(BUILD)/obj/tests/unit/test_rings.o $(BUILD)/obj/preload/ring_writer.o \
		$(BUILD)/obj/preload/system.o $(UNIT_SUPPORT) $(ARCHIVES)
	@mkdir -p $(@D)
	$(Q)$(LINK) -Wl,--wrap=ring_map_next,--wrap=ring_remap -o $@ $^ -lcmocka $(XT_LDLIBS)

$(BUILD)/tests/unit/test_seccomp_program: $(BUILD)/obj/preload/seccomp_program.o

# Runs a command, and shows its output only if it fails.
quietly = @start=$$(date +%s); if output=$$($(2) 2>&1); then echo "  ok   $(1) ($$(($$(date +%s) - start)) s)"; \
	else printf '%s\n  FAIL %s\n' "$$output" '$(1)'; exit 1; fi

$(BUILD)/tests/old_kernel: $(BUILD)/obj/tests/programs/old_kernel.o
	@mkdir -p $(@D)
	$(Q)$(LINK) -o $@ $^

# Each suite is a target too. REPEAT=20 runs each case that often, to look for races.
UNIT_SUITES := $(UNIT_TESTS:$(BUILD)/tests/unit/test_%=unit-%)
E2E_SUITES := $(E2E_TESTS:%=e2e-%)
CASE_SUITES := $(if $(PORTABLE),cases-libunwind,cases-cached cases-verify cases-libunwind cases-old-kernel)
# These use data that is not ours to ship, in ../shared or $XTRACK_SHARED.
SHARED_SUITES := $(patsubst tests/shared/test_%.py,shared-%,$(wildcard tests/shared/test_*.py))
TEST_DRIVERS := $(BUILD)/tests/old_kernel $(BUILD)/tests/name_addresses
run_suites = $(Q)$(PYTHON) -B tests/run_suites.py $(BUILD) $(1)

export XTRACK_PORTABLE := $(PORTABLE)
$(E2E_SUITES) $(CASE_SUITES): export XTRACK_CHECK_ALL := 1

$(UNIT_SUITES): unit-%: $(BUILD)/tests/unit/test_%
	$(call run_suites,$@)

$(E2E_SUITES) $(CASE_SUITES) $(SHARED_SUITES): all $(TEST_DRIVERS)
	$(call run_suites,$@)

test-programs: all $(UNIT_TESTS) $(TEST_DRIVERS)

check-unit: $(UNIT_TESTS)
	$(call run_suites,$(UNIT_SUITES))

check-cases: all $(TEST_DRIVERS)
	$(call run_suites,$(CASE_SUITES))

check-e2e: all $(TEST_DRIVERS)
	$(call run_suites,$(E2E_SUITES))

check-shared: all
	$(call run_suites,$(SHARED_SUITES))

# check-all adds the tests that need large tools, and the cases under the other unwinders and an old kernel.
check: all $(UNIT_TESTS) $(TEST_DRIVERS)
	$(call run_suites,$(firstword $(CASE_SUITES)) $(E2E_SUITES) $(UNIT_SUITES))

check-all: export XTRACK_CHECK_ALL := 1
check-all: all $(UNIT_TESTS) $(TEST_DRIVERS)
	$(call run_suites,$(CASE_SUITES) $(E2E_SUITES) $(UNIT_SUITES))

# Each supported CPython, which takes micromamba.
PYTHONS_FOLDER ?= $(HOME)/.cache/xtrack/pythons
check-pythons: all
	$(Q)pythons=$$(scripts/install-pythons $(PYTHONS_FOLDER)) && XTRACK_TEST_PYTHONS="$$pythons" $(MAKE) e2e-python

check-sanitizers:
	$(Q)$(MAKE) BUILD=$(BUILD)/asan CFLAGS='-O1 -g' SANITIZE=address,undefined check-unit

check-threads:
	$(Q)$(MAKE) BUILD=$(BUILD)/tsan CC=clang CFLAGS='-O1 -g' SANITIZE=thread unit-rings unit-worker_pool

check-portable:
	$(Q)$(MAKE) BUILD=$(BUILD)/portable CC=clang WERROR=1 PORTABLE=1 check-cases

# Each target runs for FUZZ_SECONDS, and keeps its corpus and findings in $(BUILD)/fuzz.
FUZZ_SECONDS ?= 600
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
fuzz:
	$(Q)$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' SANITIZE=fuzzer-no-link,address,undefined $(FUZZERS:%=fuzz-%)

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(UNIT_SUPPORT) $(ARCHIVES)
	$(Q)$(LINK) -fsanitize=fuzzer -o $@ $^ -lcmocka $(XT_LDLIBS)

fuzz-%: $(BUILD)/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	$(call quietly,$@,$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$*)
