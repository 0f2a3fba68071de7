#include "recorder/inject/atlas.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

#include "common/procfs.h"
#include "common/protocol.h"
#include "recorder/inject/call_graph.h"

enum { MAX_GUARD_BYTES = 64 << 10, MAX_LOADED_OBJECTS = 1 << 16, MAX_LOADER_STATE_BYTES = 16 << 10 };

static const char SYSTEM_CALL_CODE[] = "\x0f\x05\xc3";                           /* syscall; ret */
static const char SIGNAL_RETURN_CODE[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"; /* mov $15, %rax; syscall */

/* clang-format off */
static const char *const ALLOCATOR_FUNCTIONS[] = {
	"malloc", "free", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign", "aligned_alloc", "valloc",
	"pvalloc", "free_sized", "free_aligned_sized", "malloc_trim", "malloc_stats", "malloc_info", "mallinfo",
	"mallinfo2", "mallopt", "mallocx", "rallocx", "dallocx", "sdallocx", "mallctl", "_Znwm", "_Znam", "_ZdlPv",
	"_ZdaPv", "_ZdlPvm", "_ZdaPvm",
	/* A shim that is loaded has pointed the usual names at itself. */
	"__libc_malloc", "__libc_free", "__libc_calloc", "__libc_realloc", "__libc_memalign",
};

/* Functions of libc that wait or call back with a lock that dlopen needs, and the helpers in which such ones wait. */
static const char *const LOCKING_FUNCTIONS[] = {
	"fork", "_Fork", "vfork", "posix_spawn", "posix_spawnp", "exit", "quick_exit", "abort", "__cxa_finalize",
	"__register_atfork", "pthread_create", "pthread_exit", "dlopen", "dlmopen", "dlclose", "dlsym", "dlvsym", "dladdr",
	"dladdr1", "dlerror", "dl_iterate_phdr", "__lll_lock_wait_private", "__read_nocancel",
};
/* clang-format on */

static int compare_to_span(const void *address, const void *span)
{
	const struct span *within = span;
	uint64_t value = *(const uint64_t *)address;

	return (value >= within->end) - (value < within->start);
}

static int compare_spans(const void *a, const void *b)
{
	return COMPARE(((const struct span *)a)->start, ((const struct span *)b)->start);
}

/* For items that start with a span, and are sorted by it. */
#define find_span(vec, address)                                                                                        \
	((vec)->count ? bsearch(&(address), (vec)->items, (vec)->count, sizeof(*(vec)->items), compare_to_span) : NULL)

const struct writable_area *atlas_area_at(const struct atlas *atlas, uint64_t address)
{
	return find_span(&atlas->areas, address);
}

bool atlas_is_allocator_code(const struct atlas *atlas, uint64_t address)
{
	const struct image *image = atlas_image_at(atlas, address);

	return (image && image->role == IMAGE_ALLOCATOR) || find_span(&atlas->allocator_code, address);
}

bool atlas_is_locking_code(const struct atlas *atlas, uint64_t address)
{
	return find_span(&atlas->locking_code, address);
}

const struct image *atlas_image_at(const struct atlas *atlas, uint64_t code_address)
{
	return find_span(&atlas->images, code_address);
}

bool atlas_has_role(const struct atlas *atlas, enum image_role role)
{
	vec_for(image, &atlas->images)
		if (image->role == role)
			return true;
	return false;
}

/* Some linkers start a small object's code in the file's first page, so that offset 0 is mapped twice. */
static bool continues_object(const struct procfs_mapping *header, const struct procfs_mapping *mapping)
{
	return header->start && header->inode == mapping->inode && mapping->permissions[2] == 'x';
}

static bool read_mappings(struct atlas *atlas, bool *is_musl, struct xt_error *err)
{
	struct maps_reader reader;
	struct procfs_mapping mapping, header = { 0 };
	struct image image;
	uint64_t guard_end = 0;

	if (!maps_open(&reader, atlas->target->pid, "maps"))
		return failure(err, "cannot read its memory map: %m");
	while (maps_next(&reader, &mapping)) {
		if (mapping.offset == 0 && (mapping.inode || strcmp(mapping.path, "[vdso]") == 0) &&
		    !continues_object(&header, &mapping))
			header = mapping;
		if (mapping.permissions[2] == 'x' && header.start && header.inode == mapping.inode) {
			if (image_read(&image, atlas->target, header.start))
				vec_push(&atlas->images, image);
			*is_musl |= strstr(mapping.path, "musl") != NULL;
			header.start = 0;
		}
		if (mapping.permissions[1] == 'w')
			vec_push(&atlas->areas, (struct writable_area){ { mapping.start, mapping.end },
			                                                strcmp(mapping.path, "[stack]") == 0,
			                                                mapping.start == guard_end });
		if (strcmp(mapping.permissions, "---p") == 0 && mapping.end - mapping.start <= MAX_GUARD_BYTES)
			guard_end = mapping.end;
	}
	return maps_close(&reader) || failure(err, "cannot read its memory map: %m");
}

static void add_functions(spans *code, const struct image *image, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct span function = image_symbol(image, names[i]);

		if (span_holds(image->code, function.start))
			vec_push(code, function);
	}
}

/* An allocator that is linked into the program has no object of its own, so its code is found by following calls. */
static void add_linked_allocator(struct atlas *atlas, const struct image *program)
{
	size_t first = atlas->allocator_code.count;

	add_functions(&atlas->allocator_code, program, ALLOCATOR_FUNCTIONS, LENGTH(ALLOCATOR_FUNCTIONS));
	call_graph_add_callees(program, &atlas->allocator_code, first);
}

static void assign_role(struct atlas *atlas, struct image *image)
{
	struct span loader_state = image_symbol(image, "_rtld_global");

	if (loader_state.start) {
		image->role = IMAGE_LOADER;
		atlas->loader_state = loader_state;
	} else if (image_symbol(image, "malloc").start) {
		image->role = image->is_program ? IMAGE_PROGRAM_WITH_ALLOCATOR : IMAGE_ALLOCATOR;
	}
	if (image->role == IMAGE_PROGRAM_WITH_ALLOCATOR)
		add_linked_allocator(atlas, image);
	atlas->has_shim |= image_symbol(image, ATTACH_OPEN_SYMBOL).start != 0;
}

/* There may be copies from dlmopen. The loader's state starts with the list of the program's own namespace. */
static struct image *find_libc(struct atlas *atlas)
{
	struct link_map link = { 0 };

	if (!target_read(atlas->target, atlas->loader_state.start, &link.l_next, sizeof(link.l_next)))
		return NULL;
	for (size_t i = 0; i < MAX_LOADED_OBJECTS && link.l_next; i++) {
		if (!target_read(atlas->target, (uint64_t)link.l_next, &link, sizeof(link)))
			break;
		vec_for(image, &atlas->images)
			if (image->role == IMAGE_ALLOCATOR && image->dynamic == (uint64_t)link.l_ld &&
			    image_symbol(image, "gnu_get_libc_version").start)
				return image;
	}
	return NULL;
}

static bool read_libc(struct atlas *atlas, struct image *libc, struct xt_error *err)
{
	uint64_t errno_slot = image_symbol(libc, "errno").start;
	uint64_t dlerror_slot = image_symbol(libc, "__libc_dlerror_result").start;
	struct libc_entries *entries = &atlas->libc;

	if (!image_symbol(libc, "_dl_find_object").start)
		return failure(err, "its glibc is older than 2.35, which xtrack needs");
	libc->role = IMAGE_LIBC;
	add_functions(&atlas->allocator_code, libc, ALLOCATOR_FUNCTIONS, LENGTH(ALLOCATOR_FUNCTIONS));
	add_functions(&atlas->locking_code, libc, LOCKING_FUNCTIONS, LENGTH(LOCKING_FUNCTIONS));
	*entries = (struct libc_entries){
		.dlopen = image_symbol(libc, "dlopen").start,
		.dlsym = image_symbol(libc, "dlsym").start,
		.dlerror = image_symbol(libc, "dlerror").start,
		.errno_location = image_symbol(libc, "__errno_location").start,
		.pthread_setcancelstate = image_symbol(libc, "pthread_setcancelstate").start,
		.errno_to_dlerror = errno_slot && dlerror_slot ? dlerror_slot - errno_slot : 0,
		.system_call = image_find_code(libc, SYSTEM_CALL_CODE, sizeof(SYSTEM_CALL_CODE) - 1),
		.signal_return = image_find_code(libc, SIGNAL_RETURN_CODE, sizeof(SIGNAL_RETURN_CODE) - 1),
	};
	if (!atlas_has_role(atlas, IMAGE_ALLOCATOR) && !atlas_has_role(atlas, IMAGE_PROGRAM_WITH_ALLOCATOR)) {
		entries->malloc = image_symbol(libc, "malloc").start;
		entries->free = image_symbol(libc, "free").start;
	}
	atlas->is_ready = entries->dlopen && entries->dlsym && entries->dlerror && entries->errno_location &&
	                  entries->pthread_setcancelstate && entries->system_call && entries->signal_return;
	return atlas->is_ready || failure(err, "its C library lacks code that attaching needs");
}

bool atlas_read(struct atlas *atlas, const struct target *target, struct xt_error *err)
{
	bool is_musl = false;

	*atlas = (struct atlas){ .target = target };
	if (!read_mappings(atlas, &is_musl, err))
		return false;
	vec_for(image, &atlas->images)
		assign_role(atlas, image);
	if (!atlas->loader_state.start) {
		if (!target->has_interpreter)
			return failure(err, "it is statically linked, so it cannot load xtrack's library");
		return failure(err, "it uses %s, and xtrack needs glibc",
		               is_musl ? "musl" : "musl or another C library");
	}

	struct image *libc = find_libc(atlas);

	if (libc && !read_libc(atlas, libc, err))
		return false;
	vec_sort(&atlas->allocator_code, compare_spans);
	vec_sort(&atlas->locking_code, compare_spans);
	return true;
}

void atlas_free(struct atlas *atlas)
{
	vec_free(&atlas->images);
	vec_free(&atlas->areas);
	vec_free(&atlas->allocator_code);
	vec_free(&atlas->locking_code);
}

/* Where the locks are in the loader's state varies by release, but they are its only recursive mutexes. */
bool atlas_loader_is_busy(const struct atlas *atlas)
{
	enum { LOCKED = 1, CONTENDED = 2 };
	char state[MAX_LOADER_STATE_BYTES];
	size_t size = MIN(sizeof(state), atlas->loader_state.end - atlas->loader_state.start);
	struct __pthread_mutex_s mutex;

	if (!target_read(atlas->target, atlas->loader_state.start, state, size))
		return false;
	for (size_t at = 0; at + sizeof(mutex) <= size; at += sizeof(void *)) {
		memcpy(&mutex, state + at, sizeof(mutex));
		if (mutex.__kind == PTHREAD_MUTEX_RECURSIVE && (mutex.__lock == LOCKED || mutex.__lock == CONTENDED) &&
		    mutex.__count && mutex.__owner > 0 && mutex.__nusers == 1)
			return true;
	}
	return false;
}
