#include "symbols/file_receiver.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "common/base/thread.h"

enum { KEPT_ROOTS = 16 };

struct arrival {
	struct pin file;
	uint64_t root; /* as from folder_identity(), or 0 */
};

static struct {
	pthread_mutex_t lock; /* over all the rest */
	int socket;
	VEC(struct arrival) modules;
	uint64_t own_root, root_identities[KEPT_ROOTS];
	int root_fds[KEPT_ROOTS];
	size_t roots_seen;
} receiver = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* The mount counts, since the same folder has other things mounted below it in another namespace. */
static uint64_t folder_identity(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return 0;

	const uint64_t facts[] = { status.st_dev, status.st_ino, procfs_mount_id(fd) };

	return hash_bytes(0, facts, sizeof(facts)) | 1;
}

static int find_root(uint64_t identity)
{
	for (size_t i = 0; identity != 0 && i < KEPT_ROOTS; i++)
		if (receiver.root_identities[i] == identity)
			return receiver.root_fds[i];
	return -1;
}

/* Takes over the descriptor. */
static uint64_t keep_root(int fd)
{
	uint64_t identity = folder_identity(fd);

	if (identity == 0 || identity == receiver.own_root || find_root(identity) >= 0) {
		close(fd);
		return identity;
	}

	size_t slot = receiver.roots_seen++ % KEPT_ROOTS;

	if (receiver.root_identities[slot] != 0)
		close(receiver.root_fds[slot]);
	receiver.root_identities[slot] = identity;
	receiver.root_fds[slot] = fd;
	return identity;
}

static struct arrival *arrival_of(uint32_t module)
{
	vec_extend(&receiver.modules, (size_t)module + 1);
	return &receiver.modules.items[module];
}

static bool receive_one(void)
{
	uint32_t module = 0;
	int fds[2] = { -1, -1 };
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fds))];
	struct iovec body = { &module, sizeof(module) };
	struct msghdr packet = { NULL, 0, &body, 1, control, sizeof(control), 0 };
	ssize_t received = recvmsg(receiver.socket, &packet, MSG_DONTWAIT);

	if (received < 0 && (errno == EAGAIN || errno == EINTR))
		return false;
	if (received <= 0)
		_exit(0);

	const struct cmsghdr *rights = CMSG_FIRSTHDR(&packet);
	struct arrival *arrival = arrival_of(module);

	if (rights)
		memcpy(fds, CMSG_DATA(rights), MIN(rights->cmsg_len - CMSG_LEN(0), sizeof(fds)));
	if (fds[0] >= 0) {
		if (!arrival->file.data)
			pin_file(&arrival->file, fds[0]);
		close(fds[0]);
	}
	if (fds[1] >= 0)
		arrival->root = keep_root(fds[1]);
	return true;
}

static void lock_and_receive(void)
{
	pthread_mutex_lock(&receiver.lock);
	while (receive_one())
		continue;
}

static void *receive_for_ever(void *unused)
{
	for (;;) {
		poll(&(struct pollfd){ .fd = receiver.socket, .events = POLLIN }, 1, -1);
		lock_and_receive();
		pthread_mutex_unlock(&receiver.lock);
	}
	return unused;
}

bool file_receiver_start(int socket)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	pthread_t thread;

	receiver.socket = socket;
	receiver.own_root = folder_identity(root);
	return thread_start(&thread, receive_for_ever, NULL);
}

void file_receiver_take_file(uint32_t module, struct pin *pin)
{
	lock_and_receive();

	struct pin *arrived = &arrival_of(module)->file;

	if (arrived->data) {
		pin_release(pin);
		*pin = *arrived;
		*arrived = (struct pin){ 0 };
	}
	pthread_mutex_unlock(&receiver.lock);
}

int file_receiver_open_root(uint32_t module)
{
	pthread_mutex_lock(&receiver.lock);

	int fd = find_root(arrival_of(module)->root);

	fd = fd < 0 ? -1 : dup(fd);
	pthread_mutex_unlock(&receiver.lock);
	return fd;
}
