/*
 * Drives the symbolizer as the recorder does. Commands come from stdin, one a line:
 *   module BUILD-ID|- PATH   a new module, to which the commands that follow refer
 *   root PATH                the root folder to hand over with files from now on
 *   give PATH                hands over that file
 *   export OFFSET SIZE NAME
 *   run COMMAND              runs a shell command
 * pump                     asks for the frames so far
 *   wait                     waits for the answers so far
 *   OFFSET                   a frame (hex)
 * The arguments are sysroot=DIR, debug=DIRS, extra=DIRS, patience=MS, debuginfod=1 and strict=1.
 * It prints a line per frame with tab-separated function, file and line for each symbol, then modules and notes.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "symbols/symbolizer.h"

static struct catalog catalog;
static struct symbolizer *symbolizer;
static char *root;

static const char *option(char **arguments, const char *name)
{
	for (; *arguments; arguments++)
		if (strncmp(*arguments, name, strlen(name)) == 0)
			return *arguments + strlen(name);
	return NULL;
}

static void obey(char *rest)
{
	const char *command = strsep(&rest, " ");
	uint32_t module = catalog.modules.count - 1;

	if (!rest && strcmp(command, "wait") == 0) {
		symbolizer_finish(symbolizer);
	} else if (!rest && strcmp(command, "pump") == 0) {
		symbolizer_poll(symbolizer);
	} else if (!rest) {
		vec_push(&catalog.frames, (struct frame){ .offset = strtoull(command, NULL, 16), .module = module });
	} else if (strcmp(command, "module") == 0) {
		const char *id = strsep(&rest, " ");

		vec_push(&catalog.modules,
		         (struct module){ .path = names_intern(&catalog.names, rest ?: ""),
		                          .build_id = *id == '-' ? 0 : names_intern(&catalog.names, id) });
	} else if (strcmp(command, "root") == 0) {
		free(root);
		root = xstrdup(rest);
	} else if (strcmp(command, "give") == 0) {
		symbolizer_give_file(symbolizer, module, open(rest, O_RDONLY | O_NONBLOCK),
		                     root ? open(root, O_PATH) : -1);
	} else if (strcmp(command, "export") == 0) {
		uint64_t offset = strtoull(rest, &rest, 16), size = strtoull(rest, &rest, 16);

		symbolizer_give_export(symbolizer, module, offset, size, rest + 1);
	} else if (system(rest) != 0) {
		exit(1);
	}
}

static void print_field(name_id name)
{
	putchar('\t');
	for (const char *next = catalog_text(&catalog, name); *next; next++)
		putchar((uint8_t)*next < ' ' ? '?' : *next);
}

static void print_results(void)
{
	for (size_t id = 1; id < catalog.frames.count; id++) {
		const struct frame *frame = &catalog.frames.items[id];

		fputs("frame", stdout);
		for (size_t i = 0; i < frame->symbol_count; i++) {
			const struct symbol *symbol = &catalog.symbols.items[frame->first_symbol + i];

			print_field(symbol->function);
			print_field(symbol->file);
			printf("\t%u", symbol->line);
		}
		putchar('\n');
	}
	for (size_t id = 1; id < catalog.modules.count; id++)
		printf("detail\t%d\n", catalog.modules.items[id].detail);
	vec_for(note, &catalog.notes)
		printf("note\t%s\n", catalog_text(&catalog, note->text));
}

int main(int argc UNUSED, char **argv)
{
	const struct symbol_search search = { .sysroot = option(argv, "sysroot="),
		                              .debug_paths = option(argv, "debug="),
		                              .extra_paths = option(argv, "extra="),
		                              .debuginfod = option(argv, "debuginfod="),
		                              .needs_build_id = option(argv, "strict="),
		                              .patience_ms = strtoul(option(argv, "patience=") ?: "0", NULL, 10) };
	char *line = NULL;
	size_t capacity = 0;

	catalog_init(&catalog);
	symbolizer = symbolizer_create(&catalog, &search);
	while (getline(&line, &capacity, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';
		obey(line);
	}
	symbolizer_finish(symbolizer);
	symbolizer_destroy(symbolizer);
	print_results();
	catalog_destroy(&catalog);
	free(line);
	free(root);
	return 0;
}
