/* Any line gives an entry with a name and a range, or a refusal. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/drain/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *line = strndup((const char *)data, size);
	struct perf_map_entry entry;

	if (perf_map_parse(line, &entry))
		assert(entry.code.start < entry.code.end && strlen(entry.function) > 0 && strlen(entry.file) < size);
	free(line);
	return 0;
}
