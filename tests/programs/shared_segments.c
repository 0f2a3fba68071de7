/* Maps each kind of shared memory twice and lets go of one. An ordinary file is no memory. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define CALLED __attribute__((noinline, noclone))

enum { BYTES = 1 << 20 };

static void *volatile sink;

CALLED static void system_v(void)
{
	int id = shmget(IPC_PRIVATE, BYTES, 0600);

	sink = shmat(id, NULL, 0);
	shmdt(shmat(id, NULL, 0));
	shmctl(id, IPC_RMID, NULL);
}

CALLED static void map_twice(int fd)
{
	if (ftruncate(fd, BYTES) == 0) {
		sink = mmap(NULL, BYTES, PROT_READ, MAP_SHARED, fd, 0);
		munmap(mmap(NULL, BYTES, PROT_READ, MAP_SHARED, fd, 0), BYTES);
	}
	close(fd);
}

CALLED static void posix(void)
{
	char name[32];

	snprintf(name, sizeof(name), "/xtrack-test-%d", getpid());
	map_twice(shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600));
	shm_unlink(name);
}

CALLED static void plain_file(void)
{
	map_twice(open("plain", O_RDWR | O_CREAT, 0600));
	sink = NULL;
}

int main(void)
{
	system_v();
	posix();
	plain_file();
	return 0;
}
