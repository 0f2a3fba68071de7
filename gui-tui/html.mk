# html_report.c embeds these files through the assembler, which the compiler's own dependency lists do not see.
$(BUILD)/obj/gui-tui/html/html_report.o: $(wildcard gui-tui/html/page/*)
