# Unit tests, end-to-end tests and fuzzers.
.PHONY: check check-unit check-e2e check-cases check-shared check-sanitizers check-threads check-portable fuzz

PYTHON ?= /usr/bin/python3
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(OTHER_CPU),$(wildcard tests/unit/test_*.c)))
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

# Runs a command, and shows its output only if it fails.
quietly = @start=$$(date +%s); if output=$$($(2) 2>&1); then echo "  ok   $(1) ($$(($$(date +%s) - start)) s)"; \
	else printf '%s\n  FAIL %s\n' "$$output" '$(1)'; exit 1; fi

unit-%: $(BUILD)/tests/unit/test_%
	$(call quietly,$@,$<)

e2e-%: all
	$(call quietly,$@,XTRACK_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/e2e/test_$*.py)

check-unit: $(UNIT_TESTS:$(BUILD)/tests/unit/test_%=unit-%)
check-e2e: $(E2E_TESTS:%=e2e-%)
check: check-cases check-e2e check-unit

# The awkward programs, each with its exact costs. REPEAT=20 looks for races.
REPEAT ?= 1
UNWINDERS := $(if $(PORTABLE),libunwind,cached verify)
check-cases: $(UNWINDERS:%=cases-%)
cases-%: all
	$(call quietly,$@,$(PYTHON) tests/run_cases.py --repeat $(REPEAT) --flags='--unwinder $*' $(BUILD)/bin/xtrack)

# Checks against data that is not ours to ship, in ../shared or $XTRACK_SHARED.
check-shared: $(patsubst tests/shared/test_%.py,shared-%,$(wildcard tests/shared/test_*.py))
shared-%: all
	$(call quietly,$@,XTRACK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) -B tests/shared/test_$*.py)

check-sanitizers:
	$(Q)$(MAKE) BUILD=$(BUILD)/asan CFLAGS='-O1 -g' SANITIZE=address,undefined check-unit

check-threads:
	$(Q)$(MAKE) BUILD=$(BUILD)/tsan CC=clang CFLAGS='-O1 -g' SANITIZE=thread unit-rings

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
