#include "symbols/dwarf/image.h"

#include <dwarf.h>
#include <fcntl.h>
#include <unistd.h>

#include "symbols/dwarf/encoding.h"

enum { LONGEST_INITIAL_LENGTH = 12 };

static Elf_Data *add_section(struct image *image, const char *name, unsigned type, const void *bytes, size_t size)
{
	Elf_Scn *section = elf_newscn(image->elf);
	Elf_Data *data = elf_newdata(section);
	Elf64_Shdr *header = elf64_getshdr(section);

	if (!data || !header)
		return NULL;
	*header = (Elf64_Shdr){ .sh_name = image->section_names.count, .sh_type = type, .sh_size = size };
	buffer_bytes(&image->section_names, name, strlen(name) + 1);
	data->d_buf = (void *)bytes;
	data->d_size = size;
	return data;
}

static bool add_sections(struct image *image, struct section *const sections[LIBDW_SECTION_COUNT])
{
	Elf64_Ehdr *header = elf64_newehdr(image->elf);

	if (!header)
		return false;
	header->e_ident[EI_DATA] = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB;
	header->e_shstrndx = 1;
	for (enum section_id id = 0; id < LIBDW_SECTION_COUNT; id++) {
		struct section *section = sections[id];

		if (id != SECTION_INFO && id != SECTION_ABBREV)
			section_prefix(section, section->size);
		if (section->size == 0)
			continue;
		if (!add_section(image, section_name(id), SHT_PROGBITS, section->data, section->size))
			return false;
		header->e_shstrndx++;
	}

	/* The table of names comes last and has an empty name, which is its final byte. */
	size_t size = image->section_names.count + 1;
	Elf_Data *names = add_section(image, "", SHT_STRTAB, NULL, size);

	if (names)
		names->d_buf = image->section_names.items;
	return names;
}

bool image_open(struct image *image, struct section *const sections[LIBDW_SECTION_COUNT])
{
	/* libelf wants a descriptor for a new file, though it is never asked to write. */
	int unused = open("/", O_PATH | O_CLOEXEC);

	*image = (struct image){ .info = sections[SECTION_INFO], .abbrev = sections[SECTION_ABBREV] };
	image->elf = elf_begin(unused, ELF_C_WRITE, NULL);
	if (unused >= 0)
		close(unused);
	if (add_sections(image, sections))
		image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	return image->dwarf;
}

bool image_open_file(struct image *image, struct elf_file *file)
{
	struct section *sections[LIBDW_SECTION_COUNT];

	for (enum section_id id = 0; id < LIBDW_SECTION_COUNT; id++)
		sections[id] = elf_file_section(file, id);
	return image_open(image, sections);
}

void image_close(struct image *image)
{
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	vec_free(&image->section_names);
	*image = (struct image){ 0 };
}

struct cursor section_contribution(struct section *section, uint64_t offset, size_t *offset_size)
{
	struct cursor in = cursor_from(section_prefix(section, offset + LONGEST_INITIAL_LENGTH), offset);
	uint64_t length = cursor_initial_length(&in, offset_size);

	if (!in.failed && length <= section->size)
		in.end = section_prefix(section, in.next - section->data + length).end;
	return cursor_take(&in, length);
}

static bool is_whole_abbrev_table(struct cursor in)
{
	while (cursor_varint(&in) != 0) {
		uint64_t attribute, form;

		cursor_varint(&in);
		cursor_take(&in, 1);
		do {
			attribute = cursor_varint(&in);
			form = cursor_varint(&in);
			if (form == DW_FORM_implicit_const)
				cursor_varint(&in);
		} while (attribute != 0 || form != 0);
	}
	return !in.failed;
}

static void reach_abbrev_table(struct section *abbrev, uint64_t offset)
{
	for (size_t before = SIZE_MAX; abbrev->ready < abbrev->size && abbrev->ready != before;) {
		before = abbrev->ready;
		if (!is_whole_abbrev_table(cursor_from(section_prefix(abbrev, 0), offset)))
			section_prefix(abbrev, offset < before ? before + (before - offset) : offset + 1);
	}
}

/* libdw finds a DIE's unit by reading all the units before it, so those must be there too. */
static bool reach(struct image *image, uint64_t offset)
{
	uint64_t last_table = 0;
	size_t offset_size;

	if (image->reached > offset || (!image->info->inflater && !image->abbrev->inflater))
		return true;
	while (image->reached <= offset) {
		struct cursor unit = section_contribution(image->info, image->reached, &offset_size);

		if (cursor_fixed(&unit, sizeof(uint16_t)) >= 5)
			cursor_take(&unit, 2); /* the unit's type and address size */

		uint64_t table = cursor_fixed(&unit, offset_size);

		if (unit.failed)
			break;
		last_table = MAX(last_table, table);
		image->reached = unit.end - image->info->data;
	}
	reach_abbrev_table(image->abbrev, last_table);
	return image->reached > offset;
}

bool image_unit(struct image *image, uint64_t offset, Dwarf_Die *root, uint64_t *next)
{
	Dwarf_Off end;
	size_t header_size;

	if (!reach(image, offset) || dwarf_nextcu(image->dwarf, offset, &end, &header_size, NULL, NULL, NULL) != 0)
		return false;
	*next = end;
	return end > offset && end <= image->info->size && dwarf_offdie(image->dwarf, offset + header_size, root);
}

static uint64_t referred_offset(const Dwarf_Attribute *reference)
{
	Dwarf_Half version = 0;
	uint8_t address_size = 0, offset_size = 0;

	dwarf_cu_info(reference->cu, &version, NULL, NULL, NULL, NULL, &address_size, &offset_size);

	size_t size = version == 2 && reference->form == DW_FORM_ref_addr ? address_size : offset_size;
	struct cursor in = cursor_over(reference->valp, size);

	return cursor_fixed(&in, size);
}

static bool has_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute)
{
	/* The first call reads only the abbreviation, so it is the quicker way to learn of an absence. */
	return dwarf_hasattr(die, name) && dwarf_attr(die, name, attribute);
}

bool image_follow(struct image *image, Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute reference;
	Dwarf_Die target;

	if (!has_attribute(die, attribute, &reference) || reference.form == DW_FORM_ref_sig8)
		return false;
	if (reference.form == DW_FORM_ref_addr || reference.form == DW_FORM_GNU_ref_alt) {
		bool is_ours = reference.form == DW_FORM_ref_addr && dwarf_cu_getdwarf(die->cu) == image->dwarf;
		struct image *holder = is_ours ? image : image->shared;

		if (!holder || !reach(holder, referred_offset(&reference)))
			return false;
	}
	if (!dwarf_formref_die(&reference, &target))
		return false;
	*die = target;
	return true;
}

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return has_attribute(die, attribute, &found) ? dwarf_formstring(&found) : NULL;
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word value;
	uint8_t size = 0;

	if (!has_attribute(die, attribute, &found))
		return 0;
	if (found.form != DW_FORM_sec_offset && attribute != DW_AT_stmt_list)
		return dwarf_formudata(&found, &value) == 0 ? value : 0;
	/* libdw would check the offset against a section that it was not given. */
	dwarf_cu_info(found.cu, NULL, NULL, NULL, NULL, NULL, NULL, &size);

	struct cursor in = cursor_over(found.valp, size);

	return cursor_fixed(&in, size);
}
