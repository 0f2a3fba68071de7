#include <inttypes.h>

#include "common/base/json.h"
#include "common/base/units.h"
#include "tools/meminfo/output.h"

static void put_usage(struct json *json, const struct usage *usage)
{
	static const char *const keys[USAGE_COLUMN_COUNT] = {
		[USAGE_SIZE] = "size_kib",
		[USAGE_RESIDENT] = "resident_kib",
		[USAGE_NOT_RESIDENT] = "not_resident_kib",
		[USAGE_SWAPPED] = "swapped_kib",
		[USAGE_EXCLUSIVE] = "exclusive_kib",
		[USAGE_SHARED] = "shared_kib",
		[USAGE_PROPORTIONAL] = "proportional_kib",
		[USAGE_HUGETLB] = "hugetlb_kib",
	};

	for (int column = 0; column < USAGE_COLUMN_COUNT; column++)
		json_uint(json, keys[column], usage->kib[column]);
}

/* As a string, because many JSON readers lose the low bits of a number above 2^53. */
static void put_address(struct json *json, const char *key, uint64_t address)
{
	struct short_text hex;

	snprintf(hex.text, sizeof(hex.text), "0x%" PRIx64, address);
	json_string(json, key, hex.text);
}

static void put_rows(struct json *json, const usage_rows *rows, bool are_mappings)
{
	json_begin_array(json, are_mappings ? "mappings" : "libraries");
	vec_for(row, rows) {
		json_begin_line(json, NULL);
		json_string(json, "name", row->name);
		json_bool(json, "deleted", row->deleted);
		if (are_mappings) {
			put_address(json, "start", row->start);
			put_address(json, "end", row->end);
			json_string(json, "permissions", row->permissions);
			json_uint(json, "offset", row->offset);
		}
		put_usage(json, &row->usage);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_sum(struct json *json, const char *key, const struct usage *usage)
{
	json_begin_line(json, key);
	put_usage(json, usage);
	json_end_object(json);
}

void meminfo_print_json(FILE *out, const struct meminfo *info)
{
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	json_int(&json, "schema", 1);
	json_begin_array(&json, "processes");
	for (size_t i = 0; i < info->process_count; i++) {
		const struct process_usage *process = &info->processes[i];

		json_begin_object(&json, NULL);
		json_int(&json, "pid", process->pid);
		json_string(&json, "command", process->command);
		put_sum(&json, "totals", &process->total);
		if (info->filter)
			put_sum(&json, "matched", &process->matched);
		put_rows(&json, &process->libraries, false);
		if (info->by_mapping)
			put_rows(&json, &process->mappings, true);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}
