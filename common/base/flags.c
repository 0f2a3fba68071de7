#include "common/base/flags.h"

#include <getopt.h>
#include <string.h>
#include <strings.h>

#include "common/base/memory.h"
#include "common/base/units.h"

enum { POSITIONAL_CODE = 1, FIRST_LONG_CODE = 256, HELP_COLUMN = 36 };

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

#define BOOL_WORDS "1, 0, true, false, yes, no, on or off"

const struct flag_type flag_switch = { VALUE_NONE, parse_bool, "no value" };
const struct flag_type flag_bool = { VALUE_OPTIONAL, parse_bool, BOOL_WORDS };
const struct flag_type flag_negated = { VALUE_OPTIONAL, parse_negated, BOOL_WORDS };
const struct flag_type flag_text = { VALUE_REQUIRED, parse_text, "a value that is not empty" };
const struct flag_type flag_list = { VALUE_REQUIRED, parse_list, "a value that is not empty" };
const struct flag_type flag_count = { VALUE_OPTIONAL, parse_count, "a whole number" };
const struct flag_type flag_bytes = { VALUE_REQUIRED, parse_size, "a size such as 512, 64K or 1MiB" };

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
};

static void add_flag(struct parser *parser, const struct flag *flag, void *target, const char *positional)
{
	static const int arguments[] = { no_argument, required_argument, optional_argument };
	int code = flag->letter ? flag->letter : FIRST_LONG_CODE + (int)parser->flags.count;
	void *field = (char *)target + flag->offset;

	vec_push(&parser->flags, (struct bound_flag){ flag, field, code });
	if (strcmp(flag->name, positional) == 0)
		vec_push(&parser->flags, (struct bound_flag){ flag, field, POSITIONAL_CODE });
	vec_push(&parser->long_options, (struct option){ flag->name, arguments[flag->type->value], NULL, code });
	if (!flag->letter)
		return;
	vec_push(&parser->letters, flag->letter);
	for (unsigned colons = 0; colons < flag->type->value; colons++)
		vec_push(&parser->letters, ':');
}

static const struct bound_flag *find_flag(const struct parser *parser, int code)
{
	vec_for(bound, &parser->flags)
		if (bound->code == code)
			return bound;
	return NULL;
}

static bool explain_refusal(const struct parser *parser, const char *word, struct xt_error *err)
{
	const struct bound_flag *bound = find_flag(parser, optopt);

	if (bound)
		return failure(err, "--%s %s", bound->flag->name,
		               bound->flag->type->value == VALUE_NONE ? "takes no value" : "needs a value");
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

static bool store(const struct bound_flag *bound, const char *value, struct xt_error *err)
{
	if (bound->flag->type->parse(value, bound->field))
		return true;
	return failure(err, "--%s: expected %s, not \"%s\"", bound->flag->name, bound->flag->type->expected, value);
}

static bool read_words(const struct parser *parser, int argc, char **argv, struct xt_error *err)
{
	int code;

	optind = 0;
	opterr = 0;
	while ((code = getopt_long(argc, argv, parser->letters.items, parser->long_options.items, NULL)) != -1) {
		const struct bound_flag *bound = find_flag(parser, code);

		if (!bound)
			return explain_refusal(parser, argv[optind - 1], err);

		const struct flag_type *type = bound->flag->type;

		if (type->value == VALUE_OPTIONAL && !optarg && optind < argc &&
		    type->parse(argv[optind], bound->field))
			optind++;
		else if (!store(bound, optarg, err))
			return false;
	}
	for (; optind < argc; optind++)
		if (!store(find_flag(parser, POSITIONAL_CODE), argv[optind], err))
			return false;
	return true;
}

bool flags_parse(const struct flag_group *groups, size_t group_count, const char *positional, int argc, char **argv,
                 struct xt_error *err)
{
	struct parser parser = { 0 };

	vec_push(&parser.letters, '-'); /* words come in order, so that the one after a flag is still there to take */
	for (const struct flag_group *group = groups; group < groups + group_count; group++)
		for (size_t i = 0; i < group->count; i++)
			add_flag(&parser, &group->flags[i], group->target, positional);
	vec_push(&parser.letters, '\0');
	vec_push(&parser.long_options, (struct option){ 0 });

	bool parsed = read_words(&parser, argc, argv, err);

	vec_free(&parser.flags);
	vec_free(&parser.long_options);
	vec_free(&parser.letters);
	return parsed;
}

static void print_flag(FILE *out, const struct flag *flag)
{
	int column = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "      ");

	column += fprintf(out, "--%s", flag->name);
	if (flag->value_name)
		column += fprintf(out, flag->type->value == VALUE_OPTIONAL ? " [%s]" : " %s", flag->value_name);
	if (column >= HELP_COLUMN) {
		putc('\n', out);
		column = 0;
	}
	fprintf(out, "%*s%s\n", HELP_COLUMN - column, "", flag->help);
}

void flags_print_help(FILE *out, const struct flag_group *groups, size_t group_count)
{
	for (const struct flag_group *group = groups; group < groups + group_count; group++) {
		fprintf(out, "\n%s:\n", group->title);
		for (size_t i = 0; i < group->count; i++)
			print_flag(out, &group->flags[i]);
	}
}
