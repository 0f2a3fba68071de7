# html_report.c embeds these files through the assembler, which the compiler's own dependency lists do not see.
$(BUILD)/obj/analyzer/render/html/html_report.o: $(wildcard analyzer/render/html/page/*)
# LTO may part that assembly from the code that uses its labels.
$(BUILD)/obj/analyzer/render/html/html_report.o: XT_CFLAGS += -fno-lto
