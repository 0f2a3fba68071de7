#include "common/base/flags.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>
#include <strings.h>

#include "common/base/memory.h"
#include "common/base/names.h"
#include "common/base/units.h"

enum { POSITIONAL_CODE = 1, FIRST_LONG_CODE = 256, MAX_HELP_COLUMN = 36 };

static bool parse_bool(const char *text, void *field)
{
	static const char *const words[] = { "0", "1", "false", "true", "no", "yes", "off", "on" };

	for (size_t i = 0; i < LENGTH(words); i++) {
		if (strcasecmp(text ? text : "1", words[i]) == 0) {
			*(bool *)field = i % 2;
			return true;
		}
	}
	return false;
}

static bool parse_negated(const char *text, void *field)
{
	bool value;

	if (!parse_bool(text, &value))
		return false;
	*(bool *)field = !value;
	return true;
}

static bool parse_text(const char *text, void *field)
{
	*(const char **)field = text;
	return *text;
}

static bool parse_list(const char *text, void *field)
{
	word_list *list = field;

	vec_push(list, text);
	return *text;
}

static bool parse_count(const char *text, void *field)
{
	if (!text)
		return true;
	if (!*text || text[strspn(text, "0123456789")])
		return false;
	*(size_t *)field = strtoul(text, NULL, 10);
	return true;
}

static bool parse_size(const char *text, void *field)
{
	return parse_bytes(text, field);
}

static bool parse_time(const char *text, void *field)
{
	return parse_duration(text, field) && *(uint64_t *)field > 0;
}

#define BOOL_WORDS "1, 0, true, false, yes, no, on or off"

const struct flag_type flag_switch = { VALUE_NONE, parse_bool, "no value" };
const struct flag_type flag_bool = { VALUE_OPTIONAL, parse_bool, BOOL_WORDS };
const struct flag_type flag_negated = { VALUE_OPTIONAL, parse_negated, BOOL_WORDS };
const struct flag_type flag_text = { VALUE_REQUIRED, parse_text, "a value that is not empty" };
const struct flag_type flag_list = { VALUE_REQUIRED, parse_list, "a value that is not empty" };
const struct flag_type flag_count = { VALUE_OPTIONAL, parse_count, "a whole number" };
const struct flag_type flag_bytes = { VALUE_REQUIRED, parse_size, "a size such as 512, 64K or 1MiB" };
const struct flag_type flag_duration = { VALUE_REQUIRED, parse_time, "a time such as 500ms, 30s, 10m or 2h" };

struct bound_flag {
	const struct flag *flag;
	void *field;
	int code;
};

/* The tables in the form that getopt_long() wants. */
struct parser {
	VEC(struct bound_flag) flags;
	VEC(struct option) long_options;
	VEC(char) letters;
	struct names prefixes;
};

static const struct bound_flag *find_flag(const struct parser *parser, int code)
{
	vec_for(bound, &parser->flags)
		if (bound->code == code)
			return bound;
	return NULL;
}

static int argument_of(const struct flag *flag)
{
	if (flag->type->value == VALUE_NONE || flag->type->value == VALUE_ENDS_FLAGS)
		return no_argument;
	return flag->type->value == VALUE_REQUIRED ? required_argument : optional_argument;
}

static void add_flag(struct parser *parser, const struct flag *flag, void *target, const char *positional)
{
	int code = flag->letter ? flag->letter : FIRST_LONG_CODE + (int)parser->flags.count;
	void *field = (char *)target + flag->offset;

	assert(!find_flag(parser, code));
	vec_push(&parser->flags, (struct bound_flag){ flag, field, code });
	if (positional && strcmp(flag->name, positional) == 0) {
		vec_push(&parser->flags, (struct bound_flag){ flag, field, POSITIONAL_CODE });
		if (!flag->help)
			return;
	}
	vec_push(&parser->long_options, (struct option){ flag->name, argument_of(flag), NULL, code });
	if (!flag->letter)
		return;
	vec_push(&parser->letters, flag->letter);
	for (int colons = 0; colons < argument_of(flag); colons++)
		vec_push(&parser->letters, ':');
}

static bool explain_refusal(const struct parser *parser, const char *word, struct xt_error *err)
{
	const struct bound_flag *bound = find_flag(parser, optopt);

	if (bound && argument_of(bound->flag) == no_argument)
		return failure(err, "--%s takes no value", bound->flag->name);
	if (bound)
		return failure(err, "%s needs a value: %s", word, bound->flag->value_name);
	if (optopt)
		return failure(err, "unknown option -%c", optopt);

	int length = (int)strcspn(word, "=");
	const char *first = NULL;

	vec_for(option, &parser->long_options) {
		if (!option->name || strncmp(option->name, word + 2, length - 2) != 0)
			continue;
		if (first)
			return failure(err, "%.*s is ambiguous: it could be --%s or --%s", length, word, first,
			               option->name);
		first = option->name;
	}
	return failure(err, "unknown option %.*s", length, word);
}

static bool is_later_flag(const char *name)
{
	static const char *const later[] = {
		"at",           "baseline-at",      "detect-wrappers", "leak-check", "native-only", "no-leak-check",
		"own-code",     "print-lost",       "summary",         "unpool",     "tree",        "keep",
		"rotate-every", "recorder-threads", "exact-order",     "rotate-size"
	};

	for (size_t i = 0; i < LENGTH(later); i++)
		if (strcmp(name, later[i]) == 0)
			return true;
	return false;
}

/* A prefix that a release took for one flag keeps that meaning when a later flag begins with it too. */
static void keep_released_prefixes(struct parser *parser)
{
	size_t count = parser->long_options.count;

	for (size_t later = 0; later < count; later++) {
		const char *name = parser->long_options.items[later].name;

		for (size_t length = 1; is_later_flag(name) && length < strlen(name); length++) {
			struct option alias = { 0 };
			size_t matches = 0;

			for (size_t i = 0; i < count; i++) {
				const struct option *option = &parser->long_options.items[i];

				if (!is_later_flag(option->name) && strncmp(option->name, name, length) == 0 &&
				    matches++ == 0)
					alias = *option;
			}
			alias.name = names_text(&parser->prefixes, names_intern_bytes(&parser->prefixes, name, length));
			if (matches == 1)
				vec_push(&parser->long_options, alias);
		}
	}
}

static bool store(const struct bound_flag *bound, const char *value, struct xt_error *err)
{
	if (bound->flag->type->parse(value, bound->field))
		return true;
	return failure(err, "--%s: expected %s, not \"%s\"", bound->flag->name, bound->flag->type->expected, value);
}

/* Leaves optind at the first word that it has not read. */
static bool read_words(const struct parser *parser, int argc, char **argv, struct xt_error *err)
{
	const struct bound_flag *positional = find_flag(parser, POSITIONAL_CODE);
	bool ends_flags = false;
	int code;

	optind = 0;
	opterr = 0;
	for (int word = 1;
	     (code = getopt_long(argc, argv, parser->letters.items, parser->long_options.items, NULL)) != -1;
	     word = optind) {
		const struct bound_flag *bound = find_flag(parser, code);

		if (!bound)
			return explain_refusal(parser, argv[word], err);

		const struct flag_type *type = bound->flag->type;

		if (type->value == VALUE_OPTIONAL && !optarg && optind < argc &&
		    type->parse(argv[optind], bound->field))
			optind++;
		else if (!store(bound, optarg, err))
			return false;
		ends_flags |= type->value == VALUE_ENDS_FLAGS;
		if (ends_flags && optind > word)
			return true;
	}
	for (; positional && optind < argc; optind++)
		if (!store(positional, argv[optind], err))
			return false;
	return true;
}

bool flags_parse(const struct flag_group *groups, size_t group_count, const char *positional, int argc, char **argv,
                 struct xt_error *err)
{
	struct parser parser = { 0 };

	/* With '-', getopt_long() hands over the other words in their order. With '+', it stops at the first. */
	vec_push(&parser.letters, positional ? '-' : '+');
	for (const struct flag_group *group = groups; group < groups + group_count; group++)
		for (size_t i = 0; i < group->count; i++)
			add_flag(&parser, &group->flags[i], group->target, positional);
	vec_push(&parser.letters, '\0');
	keep_released_prefixes(&parser);
	vec_push(&parser.long_options, (struct option){ 0 });
	assert(!positional || find_flag(&parser, POSITIONAL_CODE));

	bool parsed = read_words(&parser, argc, argv, err);

	vec_free(&parser.flags);
	vec_free(&parser.long_options);
	names_destroy(&parser.prefixes);
	vec_free(&parser.letters);
	return parsed;
}

char **flags_parse_leading(const struct flag_group *groups, size_t group_count, char **argv, struct xt_error *err)
{
	int argc = 0;

	while (argv[argc])
		argc++;
	return flags_parse(groups, group_count, NULL, argc, argv, err) ? argv + MIN(optind, argc) : NULL;
}

/* "  -f, --file TRACE". The caller frees it. */
static char *synopsis_of(const struct flag *flag)
{
	const char letter[] = { '-', flag->letter, ',', '\0' };
	const char *before = " ", *after = "";

	if (argument_of(flag) == optional_argument) {
		before = flag->type->value == VALUE_ATTACHED ? "[=" : " [";
		after = "]";
	}
	return xasprintf("  %3s --%s%s%s%s", flag->letter ? letter : "", flag->name, flag->value_name ? before : "",
	                 flag->value_name ?: "", flag->value_name ? after : "");
}

static int help_column(const struct flag_group *groups, size_t group_count)
{
	size_t widest = 0;

	for (const struct flag_group *group = groups; group < groups + group_count; group++) {
		for (size_t i = 0; i < group->count; i++) {
			AUTO_FREE char *synopsis = synopsis_of(&group->flags[i]);

			widest = MAX(widest, strlen(synopsis));
		}
	}
	return (int)MIN(widest + 2, MAX_HELP_COLUMN);
}

void flags_print_help(FILE *out, const struct flag_group *groups, size_t group_count)
{
	int column = help_column(groups, group_count);

	for (const struct flag_group *group = groups; group < groups + group_count; group++) {
		fprintf(out, "\n%s:\n", group->title);
		for (const struct flag *flag = group->flags; flag < group->flags + group->count; flag++) {
			AUTO_FREE char *synopsis = synopsis_of(flag);

			if (flag->help && strlen(synopsis) < (size_t)column)
				fprintf(out, "%-*s%s\n", column, synopsis, flag->help);
			else if (flag->help)
				fprintf(out, "%s\n%*s%s\n", synopsis, column, "", flag->help);
		}
	}
}
