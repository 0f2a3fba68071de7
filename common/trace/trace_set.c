#include "common/trace/trace_set.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/sorted.h"
#include "common/protocol/affix.h"
#include "common/trace/scanner.h"

#define SUFFIX ".zst"

enum { MIN_DIGITS = 6, MAX_DIGITS = 18 };

char *trace_set_stem(const char *name)
{
	return xasprintf("%.*s", (int)(strlen(name) - (ends_with(name, SUFFIX) ? strlen(SUFFIX) : 0)), name);
}

char *trace_set_path(const char *stem, uint64_t number)
{
	return xasprintf("%s.%0*" PRIu64 SUFFIX, stem, MIN_DIGITS, number);
}

file_numbers trace_set_list(const char *stem)
{
	const char *base = basename(stem);
	AUTO_FREE char *folder = xasprintf("%.*s.", (int)(base - stem), stem), *prefix = xasprintf("%s.", base);
	DIR *listing = opendir(folder);
	file_numbers numbers = { 0 };

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		const char *digits = starts_with(entry->d_name, prefix) ? entry->d_name + strlen(prefix) : "";
		size_t count = strspn(digits, "0123456789");

		if ((count == MIN_DIGITS || (count > MIN_DIGITS && count <= MAX_DIGITS && *digits != '0')) &&
		    strcmp(digits + count, SUFFIX) == 0)
			vec_push(&numbers, strtoull(digits, NULL, 10));
	}
	if (listing)
		closedir(listing);
	vec_sort(&numbers, by_leading_number);
	return numbers;
}

struct trace_part trace_part_of(const char *path)
{
	struct mapped_file file = { 0 };
	struct trace_scanner scanner = { 0 };
	struct xt_error ignored;
	struct stat status;
	/* A pipe can be read only once. */
	bool is_read = stat(path, &status) == 0 && S_ISREG(status.st_mode) && mapped_file_open(&file, path, &ignored) &&
	               file.size > 0 && trace_scanner_init(&scanner, &file, path, &ignored);

	trace_scanner_destroy(&scanner);
	mapped_file_close(&file);
	return is_read ? scanner.part : (struct trace_part){ 0 };
}

bool trace_is_being_recorded(int fd)
{
	if (flock(fd, LOCK_SH | LOCK_NB) != 0)
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}
