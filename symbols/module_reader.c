#include "symbols/module_reader.h"

#include "symbols/wire.h"

static struct elf_file *file_with(const struct module_files *files, enum section_id id)
{
	if (files->debug && files->debug->headers[id])
		return files->debug;
	return files->binary && files->binary->headers[id] ? files->binary : NULL;
}

static void add_exports(struct function_table *functions, struct cursor exports)
{
	while (cursor_left(&exports) > 0) {
		uint64_t address = cursor_varint(&exports), size = cursor_varint(&exports);

		function_table_add(functions, address, size, cursor_string(&exports), false);
	}
}

static enum module_detail read_functions(struct module_reader *reader, struct cursor exports)
{
	struct elf_file *file = file_with(&reader->files, SECTION_SYMTAB);

	if (file)
		function_table_read(&reader->functions, file, SECTION_SYMTAB);
	if (reader->functions.spans.count > 0)
		return MODULE_FUNCTIONS;
	if ((file = file_with(&reader->files, SECTION_DYNSYM)))
		function_table_read(&reader->functions, file, SECTION_DYNSYM);
	else
		add_exports(&reader->functions, exports);
	/* MiniDebugInfo lists only the functions that are not dynamic symbols. */
	if ((file = file_with(&reader->files, SECTION_DEBUGDATA)) && (reader->embedded = elf_file_embedded(file))) {
		function_table_read(&reader->functions, reader->embedded, SECTION_SYMTAB);
		return MODULE_FUNCTIONS;
	}
	return reader->functions.spans.count > 0 ? MODULE_EXPORTS_ONLY : MODULE_NO_NAMES;
}

struct module_reader *module_reader_open(struct module_origin *origin, struct cursor exports)
{
	struct module_reader *reader = xcalloc(1, sizeof(*reader));

	reader->files = locate_module(origin);
	reader->detail = read_functions(reader, exports);
	spans_sort(&reader->functions.spans);

	struct elf_file *described = file_with(&reader->files, SECTION_INFO);

	if (described && !(origin->flags & MODULE_FLAG_SKIP_DWARF) &&
	    (reader->info = debug_info_open(origin, described)))
		reader->detail = MODULE_LINES;
	return reader;
}

static bool is_data(const struct module_reader *reader, uint64_t address)
{
	const struct elf_file *file = reader->files.binary ?: reader->files.debug;
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz)
			return !(segment.p_flags & PF_X);
	return false;
}

static const char *variable_at(struct module_reader *reader, uint64_t address)
{
	if (!reader->variables.lists_variables) {
		enum section_id id = file_with(&reader->files, SECTION_SYMTAB) ? SECTION_SYMTAB : SECTION_DYNSYM;

		reader->variables.lists_variables = true;
		if (file_with(&reader->files, id))
			function_table_read(&reader->variables, file_with(&reader->files, id), id);
		spans_sort(&reader->variables.spans);
	}
	return function_table_find(&reader->variables, address, NULL);
}

size_t module_reader_find(struct module_reader *reader, uint64_t address, struct place places[LIMIT_INLINED_FRAMES])
{
	if (is_data(reader, address)) {
		places[0] = (struct place){ .function = variable_at(reader, address) };
		return places[0].function != NULL;
	}

	size_t count = reader->info ? debug_info_find(reader->info, address, places) : 0;

	if (count == 0)
		places[0] = (struct place){ 0 };

	/* The symbol table knows the public name, and the parameters of a function that has no linkage name. */
	struct place *real = &places[count > 0 ? count - 1 : 0];

	real->function = function_table_find(&reader->functions, address, real->function) ?: real->function;
	return count > 0 ? count : real->function != NULL;
}

bool module_reader_is_stale(const struct module_reader *reader)
{
	return (reader->files.binary && elf_file_changed(reader->files.binary)) ||
	       (reader->files.debug && elf_file_changed(reader->files.debug));
}

void module_reader_close(struct module_reader *reader)
{
	if (!reader)
		return;
	debug_info_close(reader->info);
	function_table_destroy(&reader->functions);
	function_table_destroy(&reader->variables);
	elf_file_close(reader->embedded);
	elf_file_close(reader->files.debug);
	elf_file_close(reader->files.binary);
	free(reader);
}
