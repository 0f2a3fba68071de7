#include "recorder/allocators/elf_symbols.h"

Elf *elf_open_for_symbols(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	if (elf && gelf_getclass(elf) == ELFCLASS64)
		return elf;
	elf_end(elf);
	return NULL;
}

struct elf_symbols elf_symbols_read(Elf *elf, uint32_t type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type || header.sh_flags & SHF_COMPRESSED)
			continue;
		Elf_Data *table = elf_getdata(section, NULL),
			 *names = elf_getdata(elf_getscn(elf, header.sh_link), NULL);

		if (table && table->d_buf && names && names->d_buf && names->d_size > 0 &&
		    ((const char *)names->d_buf)[names->d_size - 1] == '\0')
			return (struct elf_symbols){ table->d_buf, table->d_size / sizeof(Elf64_Sym), names->d_buf,
				                     names->d_size };
	}
	return (struct elf_symbols){ 0 };
}
