#include "common/tunables/effective.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/protocol/affix.h"
#include "common/tunables/explain.h"

enum { STRICT_LOADER_MINOR = 39, NO_FASTBINS_MINOR = 43, NAME_BYTES = 256, WARNING_BYTES = 512 };

struct deduction {
	const struct tunable_description *facts;
	unsigned minor;
	struct loader_list *loader;
	struct names *names;
	tunable_settings settings;
};

/* The first warning about a setting is the one that is kept. */
PRINTF_LIKE(3) static void warn(struct deduction *d, struct tunable_setting *setting, const char *format, ...)
{
	char text[WARNING_BYTES];

	FORMAT_ARGUMENTS(text, format);
	if (!setting->warning)
		setting->warning = names_intern(d->names, text);
}

static void assign(struct deduction *d, struct tunable_setting *setting, uint64_t value, const char *source)
{
	setting->value = value;
	setting->source = names_intern(d->names, source);
}

static bool is_set(const struct deduction *d, enum malloc_tunable_id id)
{
	const char *source = names_text(d->names, d->settings.items[id].source);

	return strcmp(source, SOURCE_DEFAULT) != 0 && strcmp(source, SOURCE_DYNAMIC) != 0;
}

/* The entry of that name; a new one counts as ignored until it is assigned to. */
static struct tunable_setting *setting_named(struct deduction *d, struct slice name)
{
	name_id id = names_intern_bytes(d->names, name.text, MIN(name.length, NAME_BYTES));

	vec_for(setting, &d->settings)
		if (setting->name == id)
			return setting;
	vec_push(&d->settings,
	         (struct tunable_setting){ .name = id, .source = names_intern(d->names, SOURCE_IGNORED) });
	return vec_last(&d->settings);
}

static void warn_ignored(struct deduction *d, struct tunable_setting *setting, const struct tunable_entry *entry,
                         const char *reason)
{
	warn(d, setting, "%.*s had no effect: %s", SLICE_ARGUMENTS(entry->whole), reason);
}

/* Reads a value as that release's loader does. False if it drops the entry. */
static bool read_as_loader(struct deduction *d, struct tunable_setting *setting, const struct tunable_entry *entry,
                           uint64_t *value)
{
	char text[NAME_BYTES], advice[64] = "", *end;
	uint64_t meant;

	snprintf(text, sizeof(text), "%.*s", SLICE_ARGUMENTS(entry->value));
	*value = strtoull(text, &end, 0);

	bool is_clean = end > text && *end == '\0', is_size = tunable_parse_number(entry->value, &meant);

	if (is_size)
		snprintf(advice, sizeof(advice), "; write %" PRIu64, meant);
	if (!is_clean && d->minor >= STRICT_LOADER_MINOR) {
		warn(d, setting, "%.*s had no effect: glibc takes plain numbers only%s", SLICE_ARGUMENTS(entry->whole),
		     advice);
		return false;
	}
	if (is_size ? meant != *value : !is_clean)
		warn(d, setting, "%.*s was read as %" PRIu64 " by glibc 2.%u%s", SLICE_ARGUMENTS(entry->whole), *value,
		     d->minor, advice);
	return true;
}

static void warn_out_of_range(struct deduction *d, struct tunable_setting *setting, const struct tunable_entry *entry,
                              struct phrase range)
{
	setting->warning = 0; /* how the value was read no longer matters */
	warn(d, setting, "%.*s had no effect: the range is %s", SLICE_ARGUMENTS(entry->whole), range.text);
}

static void take_malloc_entry(struct deduction *d, enum malloc_tunable_id id, const struct tunable_entry *entry,
                              const char *source)
{
	struct tunable_setting *setting = &d->settings.items[id];
	uint64_t value;

	if (d->facts->flags & DESCRIBED_OTHER_ALLOCATOR)
		warn_ignored(d, setting, entry, "the program uses another allocator than glibc's");
	else if (d->facts->flags & DESCRIBED_SECURE)
		warn_ignored(d, setting, entry, "the program is set-uid or has file capabilities");
	else if (!read_as_loader(d, setting, entry, &value))
		return;
	else if (!malloc_tunable_accepts(id, d->minor, value))
		warn_out_of_range(d, setting, entry, describe_malloc_range(id, d->minor));
	else if (id == TUNABLE_CHECK && value && d->minor >= 34 && !(d->facts->flags & DESCRIBED_DEBUG_LIBRARY))
		warn_ignored(d, setting, entry, MALLOC_DEBUG_LIBRARY " is not preloaded");
	else
		assign(d, setting, value, source);
}

static void take_listed_entry(struct deduction *d, const struct listed_tunable *listed,
                              const struct tunable_entry *entry)
{
	struct tunable_setting *setting = setting_named(d, listed->text ? entry->whole : entry->name);
	uint64_t value = 0;

	if (!listed->text && !read_as_loader(d, setting, entry, &value))
		return;
	if (value < listed->min || value > listed->max)
		warn_out_of_range(d, setting, entry, describe_range(listed->min, listed->max));
	else
		assign(d, setting, value, TUNABLES_VARIABLE);
}

static void take_other_entry(struct deduction *d, const struct tunable_entry *entry)
{
	struct xt_error unused;
	bool have_list = loader_list_load(d->loader, &unused) && !d->loader->only_mallocs;
	const struct listed_tunable *listed = loader_list_find(d->loader, entry->name);

	if (listed)
		take_listed_entry(d, listed, entry);
	else if ((have_list && d->minor == glibc_minor_version()) || nearest_tunable(entry->name, NULL))
		warn_ignored(d, setting_named(d, entry->whole), entry, describe_unknown(entry->name, d->loader).text);
	else
		warn(d, setting_named(d, entry->whole), "%.*s could not be checked: xtrack has no list for glibc 2.%u",
		     SLICE_ARGUMENTS(entry->whole), d->minor);
}

/* The strict loader passes over an entry without a value, unless that is the last. */
static bool is_well_formed(const char *list)
{
	for (struct tunable_entry entry; tunable_next_entry(&list, &entry);)
		if (entry.value.text ? memchr(entry.value.text, '=', entry.value.length) != NULL : !list)
			return false;
	return true;
}

static bool sets_again(const char *list, struct slice name)
{
	for (struct tunable_entry entry; tunable_next_entry(&list, &entry);)
		if (entry.value.text && entry.name.length == name.length &&
		    memcmp(entry.name.text, name.text, name.length) == 0)
			return true;
	return false;
}

static void take_tunables_variable(struct deduction *d, const char *list)
{
	bool is_strict = d->minor >= STRICT_LOADER_MINOR;

	if (*list && is_strict && !is_well_formed(list)) {
		warn(d, setting_named(d, slice_of(TUNABLES_VARIABLE)),
		     "%s had no effect: glibc 2.%u ignores all of it unless it ends in NAME=VALUE and no value holds a "
		     "'='",
		     TUNABLES_VARIABLE, d->minor);
		return;
	}
	for (struct tunable_entry entry; tunable_next_entry(&list, &entry);) {
		enum malloc_tunable_id id = malloc_tunable_find(entry.name);

		/* The strict loader reads only a name's last value, even if it then drops that. */
		if (entry.whole.length == 0 || (is_strict && entry.value.text && sets_again(list, entry.name)))
			continue;
		if (!entry.value.text)
			warn_ignored(d, setting_named(d, entry.whole), &entry, "it has no value");
		else if (id != MALLOC_TUNABLE_COUNT && slice_is(entry.name, malloc_tunable(id, d->minor).name))
			take_malloc_entry(d, id, &entry, TUNABLES_VARIABLE);
		else
			take_other_entry(d, &entry);
	}
}

/* Other allocators have MALLOC_* variables too, so only one that resembles a tunable is a mistake. */
static void take_malloc_variable(struct deduction *d, const char *text)
{
	const char *equals = strchrnul(text, '=');
	struct tunable_entry entry = { slice_of(text), { text, equals - text }, slice_of(equals + (*equals != '\0')) };
	const char *nearest = nearest_tunable(entry.name, NULL);

	if (!nearest)
		return;

	enum malloc_tunable_id id = malloc_tunable_find(slice_of(nearest));
	const char *variable = malloc_tunable(id, d->minor).variable;

	if (variable && slice_is(entry.name, variable))
		take_malloc_entry(d, id, &entry, variable);
	else
		warn(d, setting_named(d, entry.whole),
		     "%.*s had no effect: glibc has no such variable; did you mean %s?", SLICE_ARGUMENTS(entry.whole),
		     variable ? variable : nearest);
}

static void take_refused_entry(struct deduction *d, const char *text)
{
	struct tunable_entry entry;

	if (tunable_next_entry(&text, &entry) && entry.whole.length > 0)
		warn(d, setting_named(d, entry.whole), "%.*s in %s had no effect: %s", SLICE_ARGUMENTS(entry.whole),
		     LIVE_TUNABLES_VARIABLE, describe_live_obstacle(&entry, d->minor).text);
}

/* GLIBC_TUNABLES wins over the MALLOC_* variables, whatever their order. */
static void take_environment(struct deduction *d, char *const *variables)
{
	for (char *const *variable = variables; *variable; variable++)
		if (starts_with(*variable, "MALLOC_"))
			take_malloc_variable(d, *variable);
	for (char *const *variable = variables; *variable; variable++) {
		if (starts_with(*variable, TUNABLES_VARIABLE "="))
			take_tunables_variable(d, strchr(*variable, '=') + 1);
		if (starts_with(*variable, LIVE_TUNABLES_VARIABLE "="))
			take_refused_entry(d, strchr(*variable, '=') + 1);
	}
	if (d->facts->flags & DESCRIBED_CUT)
		warn(d, setting_named(d, slice_of("environment")),
		     TUNABLES_VARIABLE
		     " or a MALLOC_* variable is too long to record, so sources and values may be wrong");
}

static void take_mallopt_call(struct deduction *d, enum malloc_tunable_id id)
{
	const struct mallopt_record *call = &d->facts->mallopt[id];
	struct tunable_setting *setting = &d->settings.items[id];
	const char *name = malloc_tunable(id, d->minor).name;
	bool is_ignored = call->flags & MALLOPT_IGNORED;

	if (d->facts->flags & DESCRIBED_OTHER_ALLOCATOR) {
		if (call->flags)
			warn(d, setting,
			     "%s=%d through mallopt had no effect: the program uses another allocator than glibc's",
			     name, is_ignored ? call->ignored_value : call->value);
		return;
	}
	if (call->flags & MALLOPT_TAKEN)
		assign(d, setting, call->value, SOURCE_MALLOPT);
	if (is_ignored && id == TUNABLE_CHECK)
		warn(d, setting, "mallopt(M_CHECK_ACTION) had no effect: glibc ignores it");
	else if (is_ignored)
		warn(d, setting, "%s=%d through mallopt had no effect: the range is %s", name, call->ignored_value,
		     describe_malloc_range(id, d->minor).text);
	else if (call->flags & MALLOPT_THREADED && (id == TUNABLE_ARENA_MAX || id == TUNABLE_ARENA_TEST))
		warn(d, setting,
		     "%s was set after threads had started: their arenas remain, and a limit that malloc has "
		     "already applied stays",
		     name);
}

/* Whether malloc itself moved the threshold. It may have done so before a mallopt call that was seen stopped it. */
static bool has_adapted(const struct deduction *d, enum malloc_tunable_id id)
{
	bool saw_stop = false;

	for (enum malloc_tunable_id other = 0; other < MALLOC_TUNABLE_COUNT; other++)
		saw_stop |= malloc_tunable(other, d->minor).fixes_threshold &&
		            d->facts->mallopt[other].flags & MALLOPT_TAKEN;
	return (id == TUNABLE_MMAP_THRESHOLD || id == TUNABLE_TRIM_THRESHOLD) && !is_set(d, id) &&
	       (saw_stop || !(d->facts->flags & DESCRIBED_FIXED_THRESHOLD));
}

/* What malloc uses may differ from what was seen being asked for, above all in a process that was attached to. */
static void take_observation(struct deduction *d, enum malloc_tunable_id id)
{
	struct malloc_tunable tunable = malloc_tunable(id, d->minor);
	struct tunable_setting *setting = &d->settings.items[id];
	uint64_t value = d->facts->observed[id];

	if (!(d->facts->observed_mask >> id & 1) || value == setting->value)
		return;
	if (value == tunable.initial) {
		warn(d, setting, "%s=%" PRIu64 " had no effect: malloc uses %" PRIu64, tunable.name, setting->value,
		     value);
		assign(d, setting, value, SOURCE_DEFAULT);
	} else if (has_adapted(d, id)) {
		assign(d, setting, value, SOURCE_DYNAMIC);
	} else {
		assign(d, setting, value, tunable.mallopt_param ? SOURCE_MALLOPT : TUNABLES_VARIABLE);
	}
}

static void warn_of_side_effects(struct deduction *d)
{
	struct tunable_setting *settings = d->settings.items;

	for (enum malloc_tunable_id id = 0; id < MALLOC_TUNABLE_COUNT; id++)
		if (malloc_tunable(id, d->minor).fixes_threshold && is_set(d, id) && !settings[id].warning) {
			warn(d, &settings[id],
			     "%s is set, which turns off the dynamic mmap threshold: malloc no longer adapts "
			     "mmap_threshold and trim_threshold to the program",
			     malloc_tunable(id, d->minor).name);
			break;
		}
	if (is_set(d, TUNABLE_ARENA_TEST) && is_set(d, TUNABLE_ARENA_MAX))
		warn(d, &settings[TUNABLE_ARENA_TEST], MALLOC_NAMESPACE "arena_test had no effect: arena_max is set");
	if (is_set(d, TUNABLE_MXFAST) && d->minor >= NO_FASTBINS_MINOR)
		warn(d, &settings[TUNABLE_MXFAST], MALLOC_NAMESPACE "mxfast had no effect: this glibc has no fastbins");
}

tunable_settings tunables_in_effect(const struct tunable_description *facts, char *const *variables,
                                    struct loader_list *loader, struct names *names)
{
	struct deduction d = { .facts = facts, .minor = facts->glibc_minor, .loader = loader, .names = names };

	for (enum malloc_tunable_id id = 0; id < MALLOC_TUNABLE_COUNT; id++) {
		struct malloc_tunable tunable = malloc_tunable(id, d.minor);

		assign(&d, setting_named(&d, slice_of(tunable.name)), tunable.initial, SOURCE_DEFAULT);
	}
	take_environment(&d, variables);
	for (enum malloc_tunable_id id = 0; id < MALLOC_TUNABLE_COUNT; id++)
		take_mallopt_call(&d, id);
	for (enum malloc_tunable_id id = 0; id < MALLOC_TUNABLE_COUNT; id++)
		take_observation(&d, id);
	warn_of_side_effects(&d);
	return d.settings;
}
