#include "preload/tunables.h"

#include <malloc.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/protocol/affix.h"
#include "preload/glibc.h"
#include "preload/link_maps.h"
#include "preload/malloc_params.h"
#include "preload/shim.h"

/* Every access is relaxed: nothing else depends on these, and each mallopt call is followed by a new description. */
static struct {
	_Atomic int32_t value, ignored_value;
	_Atomic uint32_t flags;
} calls[MALLOC_TUNABLE_COUNT];

static _Atomic uint32_t deferred_mask;

/* Written only while the shim starts, by one thread. */
static struct {
	bool inspected;
	uint32_t flags;
	const void *params;
	size_t strings_size;
	char strings[TUNABLE_DESCRIPTION_BYTES - sizeof(struct tunable_description)];
} known;

static void keep_string(const char *prefix, struct slice text)
{
	size_t prefix_length = strlen(prefix), size = prefix_length + text.length + 1;

	if (size > sizeof(known.strings) - known.strings_size) {
		known.flags |= DESCRIBED_CUT;
		return;
	}

	char *copy = known.strings + known.strings_size;

	*(char *)mempcpy(mempcpy(copy, prefix, prefix_length), text.text, text.length) = '\0';
	known.strings_size += size;
}

/* libc's data that has initial values, without the part that is read-only after relocation. */
static const void *find_params(const struct link_map *libc)
{
	struct segments all = link_map_segments(libc);
	uintptr_t start = 0, end = 0;

	for (const ElfW(Phdr) *segment = all.first; segment < all.first + all.count; segment++) {
		if (segment->p_type == PT_GNU_RELRO)
			start = MAX(start, segment->p_vaddr + segment->p_memsz);
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W) {
			start = MAX(start, segment->p_vaddr);
			end = segment->p_vaddr + segment->p_filesz;
		}
	}
	if (start >= end)
		return NULL;
	return malloc_params_find((const void *)(libc->l_addr + start), end - start, glibc_minor_version());
}

/* Stops at libc: a library that comes after it cannot replace its malloc. */
static void inspect_libraries(void)
{
	for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
		const char *slash = strrchr(library->l_name, '/');
		const char *name = slash ? slash + 1 : library->l_name;

		if (starts_with(name, "libc_malloc_debug.so"))
			known.flags |= DESCRIBED_DEBUG_LIBRARY;
		if (starts_with(name, "libc.so.")) {
			known.params = find_params(library);
			return;
		}
	}
}

/* The environment is copied once, since what the program does to it later means nothing to malloc. */
static void inspect_environment(void)
{
	if (known.inspected || !environ)
		return;
	known.inspected = true;
	for (char **variable = environ; *variable; variable++)
		if (starts_with(*variable, TUNABLES_VARIABLE "=") || starts_with(*variable, "MALLOC_"))
			keep_string("", slice_of(*variable));
	if (getauxval(AT_SECURE))
		known.flags |= DESCRIBED_SECURE;
	inspect_libraries();
}

static bool has_had_threads(void)
{
	const struct process_header *header = wiped_on_fork.header;

	return glibc.single_threaded ? !*glibc.single_threaded : header && header->ring_count > 1;
}

void tunables_note_mallopt(int param, int value, int result)
{
	enum malloc_tunable_id id = 0;

	while (id < MALLOC_TUNABLE_COUNT && (param == 0 || malloc_tunable(id, 0).mallopt_param != param))
		id++;
	if (param == M_CHECK_ACTION)
		id = TUNABLE_CHECK;
	if (id == MALLOC_TUNABLE_COUNT)
		return;

	/* mallopt reports success for some calls that it ignores. */
	if (result != 1 || id == TUNABLE_CHECK || (value <= 0 && malloc_tunable(id, 0).min > 0)) {
		atomic_store_explicit(&calls[id].ignored_value, value, memory_order_relaxed);
		atomic_fetch_or_explicit(&calls[id].flags, MALLOPT_IGNORED, memory_order_relaxed);
		return;
	}
	atomic_store_explicit(&calls[id].value, value, memory_order_relaxed);
	atomic_store_explicit(&calls[id].flags, MALLOPT_TAKEN | (has_had_threads() ? MALLOPT_THREADED : 0),
	                      memory_order_relaxed);
}

void tunables_apply(const char *list, mallopt_function *real_mallopt, bool glibc_malloc)
{
	for (struct tunable_entry entry; tunable_next_entry(&list, &entry);) {
		enum malloc_tunable_id id;
		uint64_t value;

		if (entry.whole.length == 0)
			continue;
		if (tunable_check_live(&entry, glibc_minor_version(), &id, &value) != LIVE_POSSIBLE) {
			keep_string(LIVE_TUNABLES_VARIABLE "=", entry.whole);
			continue;
		}

		int param = malloc_tunable(id, 0).mallopt_param;

		tunables_note_mallopt(param, (int)value,
		                      glibc_malloc && real_mallopt ? real_mallopt(param, (int)value) : 0);
	}
	deferred_mask = 0;
}

void tunables_note_deferred(const char *list)
{
	for (struct tunable_entry entry; tunable_next_entry(&list, &entry);) {
		enum malloc_tunable_id id;
		uint64_t value;

		if (entry.whole.length == 0 ||
		    tunable_check_live(&entry, glibc_minor_version(), &id, &value) != LIVE_POSSIBLE)
			continue;
		tunables_note_mallopt(malloc_tunable(id, 0).mallopt_param, (int)value, 1);
		deferred_mask |= 1u << id;
	}
}

size_t tunables_describe(void *out, bool glibc_malloc)
{
	struct tunable_description description = { .glibc_minor = glibc_minor_version() };

	inspect_environment();

	size_t strings_size = known.strings_size;

	description.flags = known.flags;
	if (!glibc_malloc && !(known.flags & DESCRIBED_DEBUG_LIBRARY))
		description.flags |= DESCRIBED_OTHER_ALLOCATOR;
	else if (known.params)
		malloc_params_read(known.params, &description);
	description.observed_mask &= ~deferred_mask;
	for (size_t id = 0; id < MALLOC_TUNABLE_COUNT; id++)
		description.mallopt[id] = (struct mallopt_record){
			atomic_load_explicit(&calls[id].value, memory_order_relaxed),
			atomic_load_explicit(&calls[id].ignored_value, memory_order_relaxed),
			atomic_load_explicit(&calls[id].flags, memory_order_relaxed),
		};
	memcpy(mempcpy(out, &description, sizeof(description)), known.strings, strings_size);
	return sizeof(description) + strings_size;
}
