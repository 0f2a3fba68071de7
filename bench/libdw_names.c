/*
 * The baseline of symbols.py: names the hex addresses on stdin the usual way, with libdwfl alone.
 * usage: libdw_names MODULE [lines]     With `lines`, it leaves out functions.
 */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <stdlib.h>

static void print_functions(Dwfl_Module *module, Dwarf_Addr address)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias), *innermost = NULL, *scopes = NULL;
	int count = unit && dwarf_getscopes(unit, address - bias, &innermost) > 0
	                    ? dwarf_getscopes_die(innermost, &scopes)
	                    : 0;

	for (int i = 0; i < count; i++)
		if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine || dwarf_tag(&scopes[i]) == DW_TAG_subprogram)
			printf("\t%s", dwarf_diename(&scopes[i]) ?: "");
	free(innermost);
	free(scopes);
}

int main(int argc, char **argv)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	Dwfl *session = dwfl_begin(&callbacks);
	Dwfl_Module *module = argc > 1 ? dwfl_report_elf(session, argv[1], argv[1], -1, 0, true) : NULL;

	if (!module || dwfl_report_end(session, NULL, NULL) != 0) {
		fprintf(stderr, "libdw_names: %s\n", dwfl_errmsg(-1));
		return 2;
	}
	for (char text[32]; fgets(text, sizeof(text), stdin);) {
		Dwarf_Addr address = strtoull(text, NULL, 16);
		int line = 0;

		dwfl_lineinfo(dwfl_module_getsrc(module, address), NULL, &line, NULL, NULL, NULL);
		printf("%d", line);
		if (argc == 2)
			print_functions(module, address);
		putchar('\n');
	}
	return 0;
}
