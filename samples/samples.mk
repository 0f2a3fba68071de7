.PHONY: demo
$(BUILD)/samples/%: samples/%.c
	@mkdir -p $(@D)
	$(Q)$(CC) -O1 -g -o $@ $<

demo: all $(BUILD)/samples/session_leak
	$(BUILD)/bin/xtrack -o $(BUILD)/demo $(BUILD)/samples/session_leak
	$(BUILD)/bin/xtrack_print $(BUILD)/demo.zst
