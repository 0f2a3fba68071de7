#include "preload/modules.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/linkage.h"
#include "preload/linked/patch_areas.h"
#include "preload/runtimes/mixed_stack.h"
#include "preload/system.h"
#include "preload/unwind/cached/rule_cache.h"

enum { OPEN_WAIT_MS = 2000 };

uint64_t module_key_offsets[MAX_MODULES];
_Atomic uint32_t module_sessions[MAX_MODULES];

static const struct link_map *_Atomic maps[MAX_MODULES]; /* NULL: the id is free */
static uint32_t unloads[MAX_MODULES];
static _Atomic uint32_t id_limit = 1;

static bool is_executable(const struct link_map *map)
{
	return map->l_name[0] == '\0';
}

/* The same in every process that loads this file, and different for any other file. */
static uint64_t salt_of(const struct link_map *map)
{
	uint64_t salt = hash_bytes(EMPTY_STACK_HASH, map->l_name, strlen(map->l_name));
	uint64_t build_id = 0;
	struct elf_image image;
	struct stat file = { 0 };

	if (!elf_image_open(&image, map))
		return hash_word(salt, system_now_ns());

	size_t build_id_bytes = elf_object_build_id(&image.elf, &build_id);

	if (build_id_bytes > 0)
		return hash_bytes(salt, (const void *)(uintptr_t)build_id, build_id_bytes);
	if (syscall(SYS_newfstatat, AT_FDCWD, is_executable(map) ? "/proc/self/exe" : map->l_name, &file, 0) != 0)
		return hash_word(salt, system_now_ns());

	uint64_t identity[] = { file.st_dev, file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec };

	return hash_bytes(hash_bytes(salt, identity, sizeof(identity)), (const void *)(uintptr_t)image.elf.segments,
	                  image.elf.segment_count * sizeof(ElfW(Phdr)));
}

static uint32_t find(const void *map)
{
	for (uint32_t id = 1, limit = id_limit; id < limit; id++)
		if (atomic_load_explicit(&maps[id], memory_order_acquire) == map)
			return id;
	return 0;
}

COLD static shim_module_id add(const struct link_map *map)
{
	KEEP_ERRNO;
	uint64_t salt = salt_of(map), signals = system_lock(&wiped_on_fork.lock);
	uint32_t id = find(map);

	if (id == 0) {
		id = find(NULL) ?: id_limit % NAMED_FRAME_MODULE;
		if (id != 0) {
			module_key_offsets[id] = salt - map->l_addr;
			module_sessions[id] = 0;
			mixed_stack_notice_module(map, id);
			/* release: pairs with find(). */
			atomic_store_explicit(&maps[id], map, memory_order_release);
			id_limit = MAX(id_limit, id + 1);
		}
	}
	system_unlock(&wiped_on_fork.lock, signals);
	return id;
}

shim_module_id modules_id_of(const struct link_map *map)
{
	return find(map) ?: add(map);
}

shim_module_id modules_id_at(uintptr_t address)
{
	const struct link_map *map = link_map_at(address);

	return map ? modules_id_of(map) : 0;
}

static void send_exports(const struct elf_image *image, shim_module_id id, struct ring_writer *writer)
{
	for (size_t index = 1, count = elf_object_symbol_count(&image->elf); index < count; index++) {
		const ElfW(Sym) *symbol = (const ElfW(Sym) *)(uintptr_t)image->elf.symbols + index;
		struct export_record record = { symbol->st_value, symbol->st_size, id };

		if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
			ring_writer_send(writer, RECORD_EXPORT, &record, sizeof(record),
			                 (const char *)(uintptr_t)image->elf.strings + symbol->st_name);
	}
}

COLD void modules_announce(shim_module_id id, struct ring_writer *writer, bool may_wait)
{
	KEEP_ERRNO;
	const struct link_map *map = maps[id];
	struct elf_image image;

	/* As for code in no module, and for named frames. */
	if (!map) {
		module_sessions[id] = writer->session;
		return;
	}

	bool opened = elf_image_open(&image, map);
	uint64_t build_id = 0;
	size_t build_id_bytes = opened ? elf_object_build_id(&image.elf, &build_id) : 0;
	struct module_record record = {
		.salt = module_key_offsets[id] + map->l_addr,
		.bias = map->l_addr,
		.mapped_address = (uintptr_t)map->l_ld,
		.id = id,
		.unloads = unloads[id],
		.is_executable = is_executable(map),
		.is_shim = code_range_holds(linkage.own, (uintptr_t)map->l_ld),
		.build_id_bytes = build_id_bytes <= sizeof(record.build_id) ? build_id_bytes : 0,
	};

	if (record.build_id_bytes > 0)
		memcpy(record.build_id, (const void *)(uintptr_t)build_id, record.build_id_bytes);

	patch_area_describe(&record, map);
	bool known = record.is_shim || (map != link_map_being_loaded &&
	                                shim.control->known_modules[record.salt % KNOWN_MODULE_SLOTS] == record.salt);
	const char *path = record.is_executable ? (const char *)getauxval(AT_EXECFN) : map->l_name;

	if (!ring_writer_send(writer, RECORD_MODULE, &record, offsetof(struct module_record, path), path))
		return;
	/* The file may be deleted, or the process gone, a moment from now. */
	bool is_answered = !known && may_wait && ring_writer_flush(writer, OPEN_WAIT_MS) && opened;

	if (is_answered && atomic_exchange(&writer->ring->exports_wanted, 0) == id)
		send_exports(&image, id, writer);
	if (is_answered ? atomic_exchange(&writer->ring->area_wanted, 0) == id
	                : !may_wait && opened && !record.is_patched)
		patch_area_offer(&image, id, writer, may_wait);
	mixed_stack_describe_module(id, writer);
	module_sessions[id] = writer->session;
}

COLD void modules_note_loader_free(const void *block)
{
	uint32_t id = block ? find(block) : 0;

	link_maps_before_loader_free();
	if (id == 0)
		return;
	if (HAVE_CACHED_UNWINDER)
		rule_cache_forget_module(id);
	mixed_stack_forget_module(id);
	patch_area_release(id);
	unloads[id]++;
	maps[id] = NULL;
	atomic_fetch_add(&shim.unloads, 1);

	struct process_header *header = wiped_on_fork.header;

	if (header)
		atomic_fetch_add(&header->slow_path_epoch, 1);
}
