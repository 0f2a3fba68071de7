#include "recorder/attach/shim_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/safe_open.h"

#ifndef SHT_RELR
#define SHT_RELR 19
#endif

#define for_each_section(section, shim) for (Elf_Scn *section = NULL; (section = elf_nextscn((shim)->elf, section));)

static uint64_t whole_pages(uint64_t size)
{
	return (size + getpagesize() - 1) & -(uint64_t)getpagesize();
}

static bool measure(struct shim_file *shim)
{
	const Elf64_Ehdr *header = elf64_getehdr(shim->elf);
	const Elf64_Phdr *segments = elf64_getphdr(shim->elf);
	size_t file_size;

	if (!header || !segments || !elf_rawfile(shim->elf, &file_size))
		return false;
	shim->entry = header->e_entry;
	for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
		if (segment->p_type == PT_TLS)
			return false;
		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_offset + segment->p_filesz > file_size)
			return false;
		if (!(segment->p_flags & PF_W))
			shim->code_bytes = whole_pages(segment->p_vaddr + segment->p_memsz);
		shim->filled_bytes = MAX(shim->filled_bytes, segment->p_vaddr + segment->p_filesz);
		shim->size = MAX(shim->size, whole_pages(segment->p_vaddr + segment->p_memsz));
	}
	return shim->code_bytes > shim->entry && shim->filled_bytes > shim->code_bytes;
}

static bool find_tables(struct shim_file *shim)
{
	size_t names;

	if (elf_getshdrstrndx(shim->elf, &names) != 0)
		return false;
	for_each_section(section, shim)
	{
		const Elf64_Shdr *header = elf64_getshdr(section);
		const char *name = header ? elf_strptr(shim->elf, names, header->sh_name) : NULL;

		if (!name || header->sh_addr + header->sh_size > shim->filled_bytes)
			continue;
		if (strcmp(name, SETUP_SECTION) == 0 && header->sh_size == sizeof(*shim->setup))
			shim->setup = (struct attach_setup *)(shim->bytes + header->sh_addr);
		if (strcmp(name, DISPATCH_SECTION) == 0) {
			shim->dispatches = (struct hook_dispatch *)(shim->bytes + header->sh_addr);
			shim->dispatch_count = header->sh_size / sizeof(*shim->dispatches);
		}
	}
	return shim->setup && shim->dispatches;
}

bool shim_file_open(struct shim_file *shim, const char *preloaded_path, struct xt_error *err)
{
	int folder_length = (int)(basename(preloaded_path) - preloaded_path);

	*shim = (struct shim_file){ .path = xasprintf("%.*s" ATTACHED_SHIM_FILE_NAME, folder_length, preloaded_path) };

	AUTO_CLOSE int fd = open(shim->path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return failure(err, "%s: %m; xtrack is not fully installed", shim->path);
	elf_version(EV_CURRENT);
	shim->elf = elf_begin(fd, ELF_C_READ, NULL);

	bool is_sound =
		shim->elf && measure(shim) && (shim->bytes = xcalloc(shim->filled_bytes, 1)) && find_tables(shim);

	/* All of the file is in memory by now. */
	if (shim->elf)
		elf_cntl(shim->elf, ELF_C_FDDONE);
	return is_sound || failure(err, "%s: not the library of this release of xtrack", shim->path);
}

void shim_file_close(struct shim_file *shim)
{
	elf_end(shim->elf);
	free(shim->bytes);
	free(shim->path);
}

static void copy_segments(struct shim_file *shim)
{
	const Elf64_Phdr *segments = elf64_getphdr(shim->elf);
	const char *file = elf_rawfile(shim->elf, NULL);

	memset(shim->bytes, 0, shim->filled_bytes);
	for (const Elf64_Phdr *segment = segments; segment < segments + elf64_getehdr(shim->elf)->e_phnum; segment++)
		if (segment->p_type == PT_LOAD)
			memcpy(shim->bytes + segment->p_vaddr, file + segment->p_offset, segment->p_filesz);
}

static uint64_t *slot_at(const struct shim_file *shim, uint64_t offset)
{
	return (uint64_t *)(shim->bytes + offset);
}

/* Functions come from glibc itself, since another library's version may lock or allocate. */
static bool bind_import(struct shim_file *shim, const Elf64_Shdr *relocations, const Elf64_Rela *entry,
                        uint64_t address, const struct target_map *map, struct xt_error *err)
{
	const Elf64_Shdr *symbols = elf64_getshdr(elf_getscn(shim->elf, relocations->sh_link));
	const Elf64_Sym *wanted = (const Elf64_Sym *)(shim->bytes + symbols->sh_addr) + ELF64_R_SYM(entry->r_info);
	const char *name = elf_strptr(shim->elf, symbols->sh_link, wanted->st_name);
	Elf64_Sym found = image_symbol(target_map_libc(map), name);
	struct attach_setup *setup = shim->setup;

	if (!found.st_value)
		found = image_symbol(&map->loader, name);
	if (!found.st_value)
		return ELF64_ST_BIND(wanted->st_info) == STB_WEAK || failure(err, "its C library lacks %s", name);
	if (ELF64_ST_TYPE(found.st_info) == STT_OBJECT)
		found.st_value = target_map_variable(map, name);
	*slot_at(shim, entry->r_offset) = found.st_value + entry->r_addend;
	if (ELF64_ST_TYPE(found.st_info) != STT_GNU_IFUNC)
		return true;
	if (setup->indirect_count == MAX_INDIRECT_IMPORTS)
		return failure(err, "%s: too many imports", shim->path);
	setup->indirect[setup->indirect_count++] =
		(struct indirect_import){ address + entry->r_offset, found.st_value };
	return true;
}

/* The shim has no TLS and no indirect function of its own, so each relocation stores one address. */
static bool relocate(struct shim_file *shim, const Elf64_Shdr *section, uint64_t address, const struct target_map *map,
                     struct xt_error *err)
{
	const Elf64_Rela *entries = (const Elf64_Rela *)(shim->bytes + section->sh_addr);

	for (const Elf64_Rela *entry = entries; entry < entries + section->sh_size / sizeof(*entry); entry++) {
		if (ELF64_R_SYM(entry->r_info) != 0) {
			if (!bind_import(shim, section, entry, address, map, err))
				return false;
		} else if (ELF64_R_TYPE(entry->r_info) != 0) {
			*slot_at(shim, entry->r_offset) = address + entry->r_addend;
		}
	}
	return true;
}

/* An even word is a slot's offset. An odd one has a bit for each of the 63 slots that come next. */
static void relocate_packed(struct shim_file *shim, const Elf64_Shdr *section, uint64_t address)
{
	const uint64_t *words = slot_at(shim, section->sh_addr);
	uint64_t *next = slot_at(shim, 0);

	for (const uint64_t *word = words; word < words + section->sh_size / sizeof(*word); word++) {
		if (*word % 2 == 0) {
			next = slot_at(shim, *word);
			*next++ += address;
			continue;
		}
		for (unsigned bit = 1; bit < 64; bit++, next++)
			if (*word >> bit & 1)
				*next += address;
	}
}

bool shim_file_relocate(struct shim_file *shim, uint64_t address, const struct target_map *map, struct xt_error *err)
{
	copy_segments(shim);
	for_each_section(section, shim)
	{
		const Elf64_Shdr *header = elf64_getshdr(section);

		if (header->sh_type == SHT_RELR)
			relocate_packed(shim, header, address);
		if (header->sh_type == SHT_RELA && header->sh_flags & SHF_ALLOC &&
		    !relocate(shim, header, address, map, err))
			return false;
	}
	return true;
}
