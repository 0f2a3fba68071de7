/*
 * A library that is linked but never called still costs resident memory, and a forked child has none of its code.
 *
 *   cc -o unused_library unused_library.c -Wl,--no-as-needed -lcrypto
 *   ./unused_library
 *
 * It prints an xtrack_meminfo command to run in another terminal, and waits for Enter. On libcrypto's r-xp line the
 * parent has resident pages: the loader ran the library's constructors, and the kernel mapped the pages around them.
 * The child has none, because fork copies no page tables for a file mapping that was never written to. The relocated
 * data was written, so it is resident in both, and shared.
 */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
	int parent_lives[2];
	char byte;
	pid_t child = pipe(parent_lives) == 0 ? fork() : -1;

	if (child < 0) {
		perror("unused_library");
		return 1;
	}
	if (child == 0) {
		close(parent_lives[1]);
		_exit(read(parent_lives[0], &byte, 1) < 0);
	}
	printf("xtrack_meminfo --mappings --filter libcrypto %d %d\n", getpid(), child);
	fflush(stdout);
	getchar();
	close(parent_lives[1]);
	return waitpid(child, NULL, 0) != child;
}
