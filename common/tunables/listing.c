#include "common/tunables/listing.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/base/escape.h"
#include "common/tunables/effective.h"
#include "common/tunables/explain.h"

enum { NAME_WIDTH = 43, VALUE_WIDTH = 10, RANGE_WIDTH = 27 };

static void print_row(FILE *out, const char *name, const char *value, const char *range, const char *meaning)
{
	AUTO_FREE char *escaped = escape_text(value);

	fprintf(out, "%-*s %*s  %-*s %s\n", NAME_WIDTH, name, VALUE_WIDTH, escaped, RANGE_WIDTH, range, meaning);
}

/* The loader lists malloc's defaults as 0, and knows nothing of malloc's own limits. */
static void print_tunable(FILE *out, const struct listed_tunable *listed, const tunable_settings *in_effect)
{
	enum malloc_tunable_id id = malloc_tunable_find(slice_of(listed->name));
	bool is_malloc = id != MALLOC_TUNABLE_COUNT;
	const char *meaning = tunable_meaning(listed->name);
	struct phrase range =
		is_malloc ? describe_malloc_range(id, glibc_minor_version()) : describe_range(listed->min, listed->max);
	struct short_text value;

	snprintf(value.text, sizeof(value.text), "%" PRId64, is_malloc ? in_effect->items[id].value : listed->value);
	if (listed->text)
		print_row(out, listed->name, *listed->text ? listed->text : "unset", "text", meaning);
	else
		print_row(out, listed->name, value.text, range.text, meaning);
}

static void print_live_names(FILE *out)
{
	fputs("\nA running process (--pid) can change only these of glibc.malloc:\n ", out);
	for (enum malloc_tunable_id id = 0; id < MALLOC_TUNABLE_COUNT; id++)
		if (malloc_tunable(id, 0).mallopt_param)
			fprintf(out, " %s", malloc_tunable(id, 0).name + strlen(MALLOC_NAMESPACE));
	fputc('\n', out);
}

static void print_all(FILE *out, struct loader_list *loader)
{
	struct tunable_description facts = { .glibc_minor = glibc_minor_version() };
	struct names names = { 0 };
	AUTO_FREE tunable_settings in_effect = tunables_in_effect(&facts, environ, loader, &names);

	print_row(out, "TUNABLE", "VALUE", "RANGE", "MEANING");
	vec_for(listed, &loader->tunables)
		print_tunable(out, listed, &in_effect);
	if (loader->only_mallocs)
		fputs("\nThis glibc does not list its tunables, so only malloc's are shown.\n", out);
	print_live_names(out);
	vec_for(setting, &in_effect)
		if (setting->warning) {
			fputs("warning: ", out);
			put_escaped(out, names_text(&names, setting->warning));
			fputc('\n', out);
		}
	names_destroy(&names);
}

bool tunables_print_listing(FILE *out, struct xt_error *err)
{
	struct loader_list loader = { 0 };
	bool loaded = loader_list_load(&loader, err);

	if (loaded)
		print_all(out, &loader);
	loader_list_destroy(&loader);
	return loaded && ((fflush(out) == 0 && !ferror(out)) || failure(err, "cannot write the list of tunables: %m"));
}
