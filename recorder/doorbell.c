#include "recorder/doorbell.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/thread.h"
#include "common/protocol/older_systems.h"

/*
 * Has the kernel change the board's `alive` when this thread dies. A robust mutex would do so too, but it keeps list
 * pointers in the shared memory, where a traced program could bend them.
 */
static void promise_to_tell_of_death(struct board *board)
{
	static struct robust_list_head head;
	static struct robust_list entry;

	entry.next = &head.list;
	head.list.next = &entry;
	head.futex_offset = (long)((uintptr_t)&board->alive - (uintptr_t)&entry);
	syscall(SYS_set_robust_list, &head, sizeof(head));
}

/* A process holds no descriptor through which to wake the recorder, so the bell is a futex, and this rings it for
 * epoll. */
static void *relay(void *argument)
{
	struct doorbell *bell = argument;
	struct epoll_event event;

	promise_to_tell_of_death(bell->board);
	bell->board->alive = bell->tid = own_thread_id();
	futex_wake(&bell->tid);
	for (;;) {
		if (epoll_wait(bell->edge_fd, &event, 1, -1) > 0)
			board_wake_recorder(bell->board);
		else if (errno != EINTR)
			return NULL;
	}
}

bool doorbell_open(struct doorbell *bell, struct xt_error *err)
{
	pthread_t thread;

	bell->board_fd = memfd_create("xtrack-board", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	bell->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	bell->edge_fd = epoll_create1(EPOLL_CLOEXEC);
	if (bell->board_fd < 0 || bell->epoll_fd < 0 || bell->edge_fd < 0 ||
	    ftruncate(bell->board_fd, getpagesize()) != 0 ||
	    fcntl(bell->board_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
	    epoll_ctl(bell->edge_fd, EPOLL_CTL_ADD, bell->epoll_fd,
	              &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) != 0)
		return failure(err, "cannot set up shared memory: %m");
	bell->board = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, bell->board_fd, 0);
	if (bell->board == MAP_FAILED)
		return failure(err, "cannot set up shared memory: %m");
	if (!thread_start(&thread, relay, bell))
		return failure(err, "cannot start a thread; see `ulimit -u` and `ulimit -v`");
	pthread_detach(thread);
	while (bell->tid == 0)
		futex_wait(&bell->tid, 0, 1000000);
	return true;
}

bool doorbell_watch(struct doorbell *bell, int fd, void *data)
{
	return epoll_ctl(bell->epoll_fd, EPOLL_CTL_ADD, fd,
	                 &(struct epoll_event){ .events = EPOLLIN, .data.ptr = data }) == 0;
}

void doorbell_arm(struct doorbell *bell)
{
	/* seq_cst: pairs with board_wake_recorder(). */
	atomic_store(&bell->board->asleep, 1);
	if (bell->board->alive != bell->tid)
		bell->board->alive = bell->tid;
}

void doorbell_sleep(struct doorbell *bell, uint32_t timeout_us)
{
	futex_wait(&bell->board->asleep, 1, timeout_us);
}
