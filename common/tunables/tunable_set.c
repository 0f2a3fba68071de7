#include "common/tunables/tunable_set.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/tunables/explain.h"

#define refuse(err, entry, format, ...) failure(err, "%.*s: " format, SLICE_ARGUMENTS((entry)->whole), ##__VA_ARGS__)

static struct tunable_choice *find_choice(const tunable_set *set, struct slice name)
{
	vec_for(choice, set)
		if (slice_is(name, choice->name))
			return choice;
	return NULL;
}

/* Takes the value over. */
static bool choose(tunable_set *set, const char *name, char *value)
{
	struct tunable_choice *earlier = find_choice(set, slice_of(name));

	if (earlier) {
		free(earlier->value);
		earlier->value = value;
	} else {
		vec_push(set, (struct tunable_choice){ xstrdup(name), value });
	}
	return true;
}

static bool read_number(const struct tunable_entry *entry, uint64_t *value, struct xt_error *err)
{
	return tunable_parse_number(entry->value, value) ||
	       refuse(err, entry, "the value must be a number or a size, such as 65536 or 64K");
}

static bool add_malloc_tunable(tunable_set *set, enum malloc_tunable_id id, const struct tunable_entry *entry,
                               struct xt_error *err)
{
	unsigned minor = glibc_minor_version();
	const char *name = malloc_tunable(id, minor).name;
	uint64_t value;

	if (!read_number(entry, &value, err))
		return false;
	if (!malloc_tunable_accepts(id, minor, value))
		return refuse(err, entry, "the range of %s is %s", name, describe_malloc_range(id, minor).text);
	return choose(set, name, xasprintf("%" PRIu64, value));
}

/* The name may lack "glibc." or its whole namespace. */
static const struct listed_tunable *find_listed(const struct loader_list *loader, struct slice name)
{
	struct slice bare = tunable_bare_name(name);

	vec_for(listed, &loader->tunables)
		for (const char *dot = listed->name; (dot = strchr(dot, '.')) != NULL; dot++)
			if (tunable_names_match(bare, dot + 1))
				return listed;
	return NULL;
}

static bool add_listed_tunable(tunable_set *set, const struct loader_list *loader, const struct tunable_entry *entry,
                               struct xt_error *err)
{
	const struct listed_tunable *listed = find_listed(loader, entry->name);
	uint64_t value;

	if (!listed && loader->only_mallocs && !nearest_tunable(entry->name, loader))
		return refuse(err, entry,
		              "this glibc does not list its tunables, so xtrack sets only those that "
		              "--list-tunables shows; put others in " TUNABLES_VARIABLE);
	if (!listed)
		return refuse(err, entry, "%s", describe_unknown(entry->name, loader).text);
	if (listed->text) {
		if (entry->value.length == 0 || memchr(entry->value.text, '=', entry->value.length))
			return refuse(err, entry, "the value must be text with no equals sign in it");
		return choose(set, listed->name, xasprintf("%.*s", (int)entry->value.length, entry->value.text));
	}
	if (!read_number(entry, &value, err))
		return false;
	if (value < listed->min || value > listed->max)
		return refuse(err, entry, "the range of %s is %s", listed->name,
		              describe_range(listed->min, listed->max).text);
	return choose(set, listed->name, xasprintf("%" PRIu64, value));
}

static bool add_entry(tunable_set *set, const struct tunable_entry *entry, struct xt_error *err)
{
	enum malloc_tunable_id id = malloc_tunable_find(entry->name);

	if (!entry->value.text)
		return failure(err, "'%.*s': a tunable is set as NAME=VALUE", SLICE_ARGUMENTS(entry->whole));
	if (id != MALLOC_TUNABLE_COUNT)
		return add_malloc_tunable(set, id, entry, err);

	struct loader_list loader = { 0 };
	bool added = loader_list_load(&loader, err) && add_listed_tunable(set, &loader, entry, err);

	loader_list_destroy(&loader);
	return added;
}

bool tunable_set_add(tunable_set *set, const char *argument, struct xt_error *err)
{
	for (struct tunable_entry entry; tunable_next_entry(&argument, &entry);)
		if (!add_entry(set, &entry, err))
			return false;
	return true;
}

char *tunable_set_merge(const tunable_set *set, const char *inherited)
{
	char *list = xcalloc(inherited ? strlen(inherited) + 1 : 1, 1), *end = list;

	/* Empty entries go too: glibc 2.39 ignores a list that ends in one. */
	for (struct tunable_entry entry; tunable_next_entry(&inherited, &entry);) {
		if (entry.whole.length == 0 || find_choice(set, entry.name))
			continue;
		if (end > list)
			*end++ = ':';
		end = mempcpy(end, entry.whole.text, entry.whole.length);
	}
	vec_for(choice, set) {
		char *longer = xasprintf("%s%s%s=%s", list, *list ? ":" : "", choice->name, choice->value);

		free(list);
		list = longer;
	}
	return list;
}

bool tunable_set_needs_debug_library(const tunable_set *set)
{
	const struct tunable_choice *check = find_choice(set, slice_of(malloc_tunable(TUNABLE_CHECK, 0).name));

	/* Before 2.34 the checks were in libc itself. */
	return check && strcmp(check->value, "0") != 0 && glibc_minor_version() >= 34;
}

static bool check_live(const char *list, struct xt_error *err)
{
	unsigned minor = glibc_minor_version();
	enum malloc_tunable_id id;
	uint64_t value;

	for (struct tunable_entry entry; tunable_next_entry(&list, &entry);)
		if (entry.whole.length > 0 && tunable_check_live(&entry, minor, &id, &value) != LIVE_POSSIBLE)
			return refuse(err, &entry, "%s", describe_live_obstacle(&entry, minor).text);
	return true;
}

bool tunable_set_for_attach(const tunable_set *set, char *list, size_t size, struct xt_error *err)
{
	AUTO_FREE char *text = tunable_set_merge(set, NULL);

	if (!check_live(text, err))
		return false;
	return (size_t)snprintf(list, size, "%s", text) < size ||
	       failure(err, "the tunables take more than %zu bytes", size - 1);
}

void tunable_set_destroy(tunable_set *set)
{
	vec_for(choice, set) {
		free(choice->name);
		free(choice->value);
	}
	vec_free(set);
}
