/* Maps the file in its argument, touches a known part of it, deletes it, ends its main thread and waits for stdin. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAPPED_BYTES = 1 << 20, TOUCHED_BYTES = 1 << 18, OFFSET = 1 << 16 };

static void *outlive(void *main_thread)
{
	pthread_join(*(pthread_t *)main_thread, NULL);
	puts("ready");
	fflush(stdout);
	_exit(getchar() != EOF);
}

int main(int argc, char **argv)
{
	static pthread_t main_thread, other;
	int fd = argc == 2 ? open(argv[1], O_CREAT | O_RDWR, 0600) : -1;

	if (fd < 0 || ftruncate(fd, OFFSET + MAPPED_BYTES) != 0)
		return 1;
	memset(mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, OFFSET), 1, TOUCHED_BYTES);
	unlink(argv[1]);
	main_thread = pthread_self();
	pthread_create(&other, NULL, outlive, &main_thread);
	pthread_exit(NULL);
}
