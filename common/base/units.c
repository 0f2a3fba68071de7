#include "common/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static uint64_t magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* Prints without %f, whose decimal point follows the locale. */
static struct short_text with_two_decimals(bool negative, double value, char unit)
{
	struct short_text out;
	uint64_t hundredths = (uint64_t)(value * 100 + 0.5);

	snprintf(out.text, sizeof(out.text), "%s%" PRIu64 ".%02u%c", negative ? "-" : "", hundredths / 100,
	         (unsigned)(hundredths % 100), unit);
	return out;
}

struct short_text format_bytes(int64_t bytes)
{
	struct short_text out;
	double value = (double)magnitude(bytes);
	const char *unit = "BKMGT";

	for (; value > 1000 && unit[1]; unit++)
		value /= 1000;
	if (*unit != 'B')
		return with_two_decimals(bytes < 0, value, *unit);
	snprintf(out.text, sizeof(out.text), "%" PRId64 "B", bytes);
	return out;
}

struct short_text format_count(int64_t count)
{
	struct short_text out = { "-" };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, magnitude(count));
	char *next = out.text + (count < 0);

	for (int i = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return out;
}

struct short_text format_duration(uint64_t ms)
{
	struct short_text out;
	uint64_t seconds = ms / 1000;

	if (ms < 1000)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "ms", ms);
	else if (seconds < 120)
		out = with_two_decimals(false, (double)ms / 1000, 's');
	else if (seconds < 7200)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
	else
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
	return out;
}

/* Reads plain decimal notation and the blanks around it. Returns the rest, or NULL if there is no number. */
static const char *parse_decimal(const char *text, long double *value)
{
	long double divisor = 1;
	bool has_digit = false, in_fraction = false;

	*value = 0;
	for (text += strspn(text, " "); isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
		if (*text == '.') {
			in_fraction = true;
			continue;
		}
		*value = *value * 10 + (*text - '0');
		divisor *= in_fraction ? 10 : 1;
		has_digit = true;
	}
	*value /= divisor;
	return has_digit ? text + strspn(text, " ") : NULL;
}

static bool round_to_integer(long double value, uint64_t *result)
{
	if (!(value <= (long double)INT64_MAX))
		return false;
	*result = (uint64_t)(value + 0.5L);
	return true;
}

bool parse_bytes(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "kmgt";
	long double value;
	const char *unit = parse_decimal(text, &value);

	if (!unit)
		return false;

	const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;

	if (prefix) {
		bool binary = tolower((unsigned char)unit[1]) == 'i';

		for (const char *step = prefixes; step <= prefix; step++)
			value *= binary ? 1024 : 1000;
		unit += 1 + binary;
	}
	unit += tolower((unsigned char)*unit) == 'b';
	return unit[strspn(unit, " ")] == '\0' && round_to_integer(value, bytes);
}

bool parse_duration(const char *text, uint64_t *ms)
{
	static const struct {
		const char *name;
		unsigned ms;
	} units[] = { { "", 1000 }, { "s", 1000 }, { "ms", 1 }, { "m", 60000 }, { "min", 60000 }, { "h", 3600000 } };
	long double value;
	const char *unit = parse_decimal(text, &value);

	for (size_t i = 0; unit && i < LENGTH(units); i++)
		if (strcasecmp(unit, units[i].name) == 0)
			return round_to_integer(value * units[i].ms, ms);
	return false;
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

uint64_t monotonic_ms(void)
{
	return monotonic_ns() / 1000000;
}
