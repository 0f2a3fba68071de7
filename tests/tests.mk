# Unit tests, end-to-end tests, fuzzers and linters.
.PHONY: check check-unit check-e2e lint format

PYTHON ?= /usr/bin/python3
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(OTHER_CPU),$(wildcard tests/unit/test_*.c)))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/unit/support_*.c))
E2E_TESTS := $(patsubst tests/e2e/test_%.py,%,$(wildcard tests/e2e/test_*.py))

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(ARCHIVES)
	@mkdir -p $(@D)
	$(Q)$(LINK) -o $@ $^ -lcmocka $(XT_LDLIBS)

# Runs a command, and shows its output only if it fails.
quietly = @start=$$(date +%s); if output=$$($(2) 2>&1); then echo "  ok   $(1) ($$(($$(date +%s) - start)) s)"; \
	else printf '%s\n  FAIL %s\n' "$$output" '$(1)'; exit 1; fi

unit-%: $(BUILD)/tests/unit/test_%
	$(call quietly,$@,$<)

e2e-%: all
	$(call quietly,$@,XTRACK_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/e2e/test_$*.py)

check-unit: $(UNIT_TESTS:$(BUILD)/tests/unit/test_%=unit-%)
check-e2e: $(E2E_TESTS:%=e2e-%)
check: check-unit check-e2e
