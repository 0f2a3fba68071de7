#include "common/base/json.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

#include "common/base/escape.h"

enum { INDENT_COLUMNS = 2 };

static void break_line(struct json *json)
{
	if (!json->compact && !json->line_depth)
		fprintf(json->out, "\n%*s", (int)json->depth * INDENT_COLUMNS, "");
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		fputs(json->line_depth && !json->compact ? ", " : ",", json->out);
	if (json->depth > 0)
		break_line(json);
	if (key) {
		put_json_string(json->out, key);
		fputs(json->compact ? ":" : ": ", json->out);
	}
	json->needs_comma = true;
}

static void begin_container(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	putc(bracket, json->out);
	json->depth++;
	json->needs_comma = false;
}

static void end_container(struct json *json, char bracket)
{
	assert(json->depth > 0);
	json->depth--;
	if (json->needs_comma)
		break_line(json);
	putc(bracket, json->out);
	if (json->depth < json->line_depth)
		json->line_depth = 0;
	json->needs_comma = json->depth > 0;
	if (json->depth == 0 && !json->compact)
		putc('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
	begin_container(json, key, '{');
}

void json_begin_line(struct json *json, const char *key)
{
	begin_container(json, key, '{');
	if (!json->line_depth)
		json->line_depth = json->depth;
}

void json_end_object(struct json *json)
{
	end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
	begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
	end_container(json, ']');
}

static void put_word(struct json *json, const char *key, const char *word)
{
	begin_value(json, key);
	fputs(word, json->out);
}

void json_null(struct json *json, const char *key)
{
	put_word(json, key, "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
	put_word(json, key, value ? "true" : "false");
}

void json_string(struct json *json, const char *key, const char *text)
{
	if (!text) {
		json_null(json, key);
		return;
	}
	begin_value(json, key);
	put_json_string(json->out, text);
}

void json_int(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRId64, value);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void json_number(struct json *json, const char *key, double value)
{
	if (!isfinite(value * 1000)) {
		json_null(json, key);
		return;
	}

	double thousandths = round(fabs(value) * 1000);
	unsigned fraction = (unsigned)fmod(thousandths, 1000);
	int decimals = 3;

	for (; decimals > 1 && fraction % 10 == 0; decimals--)
		fraction /= 10;
	begin_value(json, key);
	fprintf(json->out, "%s%.0f.%0*u", value < 0 && thousandths > 0 ? "-" : "", floor(thousandths / 1000), decimals,
	        fraction);
}
