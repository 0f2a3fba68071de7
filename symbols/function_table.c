#include "symbols/function_table.h"

#include <string.h>

#include "common/protocol/affix.h"

void function_table_add(struct function_table *table, uint64_t address, uint64_t size, const char *name, bool is_local)
{
	spans_add(&table->spans, address, address + size, table->functions.count);
	vec_push(&table->functions, (struct listed_function){ name, is_local });
}

/* Functions written in assembly often state no size. In a full table, they reach up to the next symbol. */
static void add_sizeless(struct function_table *table, span_table *sizeless)
{
	size_t sized_count = table->spans.count, next_sized = 0, next_sizeless = 0;

	spans_sort(&table->spans);
	spans_sort(sizeless);
	vec_for(span, sizeless) {
		while (next_sized < sized_count && table->spans.items[next_sized].low < span->low)
			next_sized++;
		while (next_sizeless < sizeless->count && sizeless->items[next_sizeless].low <= span->low)
			next_sizeless++;
		if (next_sized < sized_count)
			span->high = MIN(span->high, table->spans.items[next_sized].low);
		if (next_sizeless < sizeless->count)
			span->high = MIN(span->high, sizeless->items[next_sizeless].low);
	}
	vec_for(span, sizeless)
		spans_add(&table->spans, span->low, span->high, span->value);
}

static uint64_t end_of_section(const struct elf_file *file, size_t index)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_getscn(file->elf, index), &header) ? header.sh_addr + header.sh_size : 0;
}

static bool is_listed(const struct function_table *table, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (table->lists_variables ? type == STT_OBJECT && symbol->st_size > 0
	                               : type == STT_FUNC || type == STT_GNU_IFUNC) &&
	       symbol->st_shndx != SHN_UNDEF && symbol->st_name != 0;
}

void function_table_read(struct function_table *table, struct elf_file *file, enum section_id id)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	AUTO_FREE span_table sizeless = { 0 };

	if (!gelf_getshdr(file->headers[id], &header))
		return;

	Elf_Data *symbols = elf_getdata(file->headers[id], NULL);
	Elf_Data *strings = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
	const char *names = strings ? strings->d_buf : NULL;

	if (!names || strings->d_size == 0 || names[strings->d_size - 1] != '\0')
		return;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		if (!is_listed(table, &symbol) || symbol.st_name >= strings->d_size)
			continue;
		if (symbol.st_size == 0 && id == SECTION_SYMTAB)
			spans_add(&sizeless, symbol.st_value, end_of_section(file, symbol.st_shndx),
			          table->functions.count);
		function_table_add(table, symbol.st_value, symbol.st_size, names + symbol.st_name,
		                   GELF_ST_BIND(symbol.st_info) == STB_LOCAL);
	}
	if (sizeless.count > 0)
		add_sizeless(table, &sizeless);
}

/* Lower is better: "strdup", then "__strdup", then the local "__GI___strdup". */
static size_t obscurity(const struct listed_function *function)
{
	enum { MOST_UNDERSCORES = 3 };
	size_t underscores = strspn(function->name, "_");

	return MIN(underscores, (size_t)MOST_UNDERSCORES) + (function->is_local ? MOST_UNDERSCORES + 1 : 0);
}

/* "grow.part.0" is a form of "grow". */
static bool is_form_of(const char *symbol, const char *function)
{
	size_t length = strlen(function);

	return strncmp(symbol, function, length) == 0 && strchr(".@", symbol[length]);
}

static bool is_better(const struct listed_function *a, const struct listed_function *b, const char *described)
{
	int order = COMPARE(obscurity(a), obscurity(b));

	if (order == 0 && described)
		order = COMPARE(is_form_of(b->name, described), is_form_of(a->name, described));
	return (order ?: COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@")) ?: strcmp(a->name, b->name)) < 0;
}

const char *function_table_find(const struct function_table *table, uint64_t address, const char *described)
{
	const struct span *span = spans_find(&table->spans, address);

	if (!span)
		return NULL;

	const struct listed_function *best = &table->functions.items[span->value];

	for (; span > table->spans.items && span[-1].low == span->low; span--) {
		const struct listed_function *alias = &table->functions.items[span[-1].value];

		if (is_better(alias, best, described))
			best = alias;
	}
	return best->name;
}

/* An alias adds a prefix, a suffix or a version to its function's name. */
static bool is_alias_of(const char *symbol, const char *name)
{
	size_t length = strcspn(symbol, "@."), name_length = strcspn(name, "@.");

	return memmem(symbol, length, name, name_length) || memmem(name, name_length, symbol, length) ||
	       (strspn(symbol, "_") != strspn(name, "_") && !starts_with(symbol, "_Z") && !starts_with(name, "_Z"));
}

void function_table_list_twins(const struct function_table *table, uint64_t address, const char *name, word_list *twins)
{
	enum { MAX_TWINS = 8 };
	const struct span *last = spans_find(&table->spans, address);

	for (size_t end = last ? last - table->spans.items + 1 : 0;
	     end > 0 && table->spans.items[end - 1].low == last->low && twins->count < MAX_TWINS; end--) {
		const char *symbol = table->functions.items[table->spans.items[end - 1].value].name;

		if (!is_alias_of(symbol, name))
			vec_push(twins, symbol);
	}
}

void function_table_destroy(struct function_table *table)
{
	vec_free(&table->functions);
	vec_free(&table->spans);
}
