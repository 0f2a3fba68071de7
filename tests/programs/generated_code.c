/* Allocates from two pieces of code that it makes, and writes the perf map that its argument gives as a format. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #16; ret */
static const uint32_t calls_second[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
#else
/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const uint8_t calls_second[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#endif

typedef void *generated(size_t size, void *(*allocate)(size_t size));

int main(int argc, char **argv)
{
	uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	memcpy(code, calls_second, sizeof(calls_second));
	memcpy(code + 64, calls_second, sizeof(calls_second));
	__builtin___clear_cache((char *)code, (char *)code + 128);
	((generated *)code)(1000, malloc);
	((generated *)(code + 64))(2000, malloc);
	usleep(argc > 2 ? 700000 : 0); /* so that the frames are in the trace before their names */
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	puts(path);
	FILE *map = argc > 1 ? fopen(path, "w") : NULL;

	if (!map)
		return 1;
	fprintf(map, argv[1], code, code + 64);
	return fclose(map);
}
