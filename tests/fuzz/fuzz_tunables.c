/* Any description from a process gives entries with valid names or a refusal. */
#include <assert.h>
#include <string.h>

#include "recorder/tunable_report.h"

static struct loader_list loader;

static void read_description(const uint8_t *data, size_t size)
{
	struct tunable_report report = { .loader = loader };
	struct catalog catalog;

	catalog_init(&catalog);
	if (tunable_report_update(&report, &catalog, 0, data, size)) {
		size_t count = catalog.tunables.count;

		assert(count >= MALLOC_TUNABLE_COUNT);
		tunable_report_update(&report, &catalog, 1, data, size);
		assert(catalog.tunables.count == count);
	}
	vec_for(setting, &catalog.tunables)
		assert(setting->name != 0 && setting->source != 0 && setting->warning < names_count(&catalog.names));
	loader = report.loader; /* asking it takes a process, so its answer is kept */
	report.loader = (struct loader_list){ 0 };
	tunable_report_destroy(&report);
	catalog_destroy(&catalog);
}

/* Lets short inputs reach the parsers. */
static void read_as_variable(const char *variable, unsigned minor, const uint8_t *data, size_t size)
{
	struct tunable_description facts = { .glibc_minor = minor };
	char *bytes = xcalloc(sizeof(facts) + strlen(variable) + size + 1, 1);
	char *end = mempcpy(stpcpy(mempcpy(bytes, &facts, sizeof(facts)), variable), data, size);

	read_description((uint8_t *)bytes, end - bytes);
	free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_description(data, size);
	read_as_variable("GLIBC_TUNABLES=glibc.malloc.mxfast=", 36, data, size);
	read_as_variable("GLIBC_TUNABLES=", 39, data, size);
	read_as_variable("XTRACK_TUNABLES=", 36, data, size);
	read_as_variable("MALLOC_", 36, data, size);
	return 0;
}
