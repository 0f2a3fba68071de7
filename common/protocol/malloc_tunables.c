#include "common/protocol/malloc_tunables.h"

#include <gnu/libc-version.h>
#include <limits.h>
#include <malloc.h>
#include <string.h>

#define KIB(count) (UINT64_C(count) << 10)
#define NAMED(name) MALLOC_NAMESPACE name

static const struct malloc_tunable table[MALLOC_TUNABLE_COUNT] = {
	{ NAMED("mmap_threshold"), "MALLOC_MMAP_THRESHOLD_", M_MMAP_THRESHOLD, true, KIB(128), 0, SIZE_MAX },
	{ NAMED("trim_threshold"), "MALLOC_TRIM_THRESHOLD_", M_TRIM_THRESHOLD, true, KIB(128), 0, SIZE_MAX },
	{ NAMED("top_pad"), "MALLOC_TOP_PAD_", M_TOP_PAD, true, KIB(128), 0, SIZE_MAX },
	{ NAMED("mmap_max"), "MALLOC_MMAP_MAX_", M_MMAP_MAX, true, 65536, 0, INT_MAX },
	{ NAMED("arena_max"), "MALLOC_ARENA_MAX", M_ARENA_MAX, false, 0, 1, SIZE_MAX },
	{ NAMED("arena_test"), "MALLOC_ARENA_TEST", M_ARENA_TEST, false, 8, 1, SIZE_MAX },
	{ NAMED("mxfast"), NULL, M_MXFAST, false, 128, 0, 160 },
	{ NAMED("perturb"), "MALLOC_PERTURB_", M_PERTURB, false, 0, 0, 255 },
	{ NAMED("tcache_max"), NULL, 0, false, 1032, 0, 1032 },
	{ NAMED("tcache_count"), NULL, 0, false, 7, 0, UINT16_MAX },
	{ NAMED("tcache_unsorted_limit"), NULL, 0, false, 0, 0, SIZE_MAX },
	{ NAMED("hugetlb"), NULL, 0, false, 0, 0, SIZE_MAX },
	{ NAMED("check"), "MALLOC_CHECK_", 0, false, 0, 0, 3 },
};

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

unsigned glibc_minor_version(void)
{
	unsigned minor = 0;

	for (const char *next = gnu_get_libc_version() + strlen("2."); is_digit(*next); next++)
		minor = minor * 10 + (*next - '0');
	return minor;
}

struct malloc_tunable malloc_tunable(enum malloc_tunable_id id, unsigned minor)
{
	struct malloc_tunable tunable = table[id];

	if (id == TUNABLE_MMAP_THRESHOLD && minor < 35)
		tunable.max = KIB(32768);
	if (id == TUNABLE_HUGETLB && minor < 35)
		tunable.max = 0;
	if (id == TUNABLE_TCACHE_MAX && minor >= 42)
		tunable.max = KIB(4096);
	if (id == TUNABLE_TCACHE_COUNT && minor >= 43)
		tunable.initial = 16;
	return tunable;
}

bool malloc_tunable_accepts(enum malloc_tunable_id id, unsigned minor, uint64_t value)
{
	struct malloc_tunable tunable = malloc_tunable(id, minor);
	bool could_be_huge_page = value >= KIB(64) && (value & (value - 1)) == 0;

	if (id == TUNABLE_HUGETLB && value > 2 && !could_be_huge_page)
		return false;
	return value >= tunable.min && value <= tunable.max;
}

bool tunable_next_entry(const char **list, struct tunable_entry *entry)
{
	const char *start = *list;

	if (!start)
		return false;

	const char *end = strchrnul(start, ':');
	const char *equals = memchr(start, '=', end - start);

	entry->whole = (struct slice){ start, end - start };
	entry->name = (struct slice){ start, (equals ? equals : end) - start };
	entry->value = equals ? (struct slice){ equals + 1, end - equals - 1 } : (struct slice){ 0 };
	*list = *end ? end + 1 : NULL;
	return true;
}

char tunable_fold(char letter)
{
	if (letter >= 'A' && letter <= 'Z')
		return (char)(letter - 'A' + 'a');
	return letter == '-' ? '_' : letter;
}

static struct slice after(struct slice slice, size_t count)
{
	return (struct slice){ slice.text + count, slice.length - count };
}

/* Steps over the prefix if it is there. */
static bool skip(struct slice *slice, const char *prefix)
{
	size_t length = 0;

	for (; prefix[length]; length++)
		if (length == slice->length || tunable_fold(slice->text[length]) != tunable_fold(prefix[length]))
			return false;
	*slice = after(*slice, length);
	return true;
}

static struct slice trimmed(struct slice slice)
{
	while (skip(&slice, " "))
		;
	while (slice.length > 0 && slice.text[slice.length - 1] == ' ')
		slice.length--;
	return slice;
}

bool tunable_names_match(struct slice typed, const char *name)
{
	return skip(&typed, name) && typed.length == 0;
}

struct slice tunable_bare_name(struct slice name)
{
	name = trimmed(name);
	skip(&name, "glibc.");
	if (!skip(&name, "malloc.") && !skip(&name, "malloc_"))
		skip(&name, "m_");
	if (name.length > 0 && name.text[name.length - 1] == '_')
		name.length--;
	return name;
}

enum malloc_tunable_id malloc_tunable_find(struct slice name)
{
	struct slice bare = tunable_bare_name(name);
	enum malloc_tunable_id id = 0;

	if (tunable_names_match(bare, "check_action"))
		return TUNABLE_CHECK;
	while (id < MALLOC_TUNABLE_COUNT && !tunable_names_match(bare, table[id].name + strlen(MALLOC_NAMESPACE)))
		id++;
	return id;
}

/* Takes digits off the text and appends them to *value. Returns how many, or -1 on overflow. */
static int take_digits(struct slice *text, unsigned base, uint64_t *value)
{
	static const char digits[] = "0123456789abcdef";
	int count = 0;

	for (; text->length > 0; *text = after(*text, 1), count++) {
		const char *digit = memchr(digits, tunable_fold(*text->text), base);

		if (!digit)
			break;
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit - digits, value))
			return -1;
	}
	return count;
}

/* Takes "k", "KB", "KiB" and the like off the text, and returns what they multiply by. */
static uint64_t take_unit(struct slice *text)
{
	static const char *const prefixes[] = { "k", "m", "g", "t" };
	uint64_t unit = 1;

	*text = trimmed(*text);
	for (size_t i = 0; i < LENGTH(prefixes) && unit == 1; i++)
		if (skip(text, prefixes[i])) {
			unit = KIB(1) << 10 * i;
			skip(text, "i");
		}
	skip(text, "b");
	return unit;
}

bool tunable_parse_number(struct slice text, uint64_t *value)
{
	uint64_t number = 0;

	text = trimmed(text);
	if (text.length == 2 && memcmp(text.text, "-1", 2) == 0) {
		*value = SIZE_MAX;
		return true;
	}

	unsigned base = skip(&text, "0x") ? 16 : 10;
	int whole_digits = take_digits(&text, base, &number);
	int decimals = base == 10 && skip(&text, ".") ? take_digits(&text, base, &number) : 0;
	uint64_t unit = take_unit(&text);

	if (whole_digits <= 0 || decimals < 0 || (decimals > 0 && unit == 1) || text.length > 0 ||
	    __builtin_mul_overflow(number, unit, &number))
		return false;
	for (; decimals > 0; decimals--)
		number /= 10;
	*value = number;
	return true;
}

enum live_obstacle tunable_check_live(const struct tunable_entry *entry, unsigned minor, enum malloc_tunable_id *id,
                                      uint64_t *value)
{
	*id = malloc_tunable_find(entry->name);
	if (*id == MALLOC_TUNABLE_COUNT)
		return LIVE_UNKNOWN;
	if (table[*id].mallopt_param == 0)
		return LIVE_FIXED;
	if (!tunable_parse_number(entry->value, value))
		return LIVE_NOT_A_NUMBER;
	if (!malloc_tunable_accepts(*id, minor, *value))
		return LIVE_OUT_OF_RANGE;

	/* mallopt takes an int. It widens -1 to SIZE_MAX for the sizes, and ignores it for the arena counts. */
	bool widens = *value == SIZE_MAX && table[*id].min == 0;

	return *value <= INT_MAX || widens ? LIVE_POSSIBLE : LIVE_TOO_WIDE;
}
