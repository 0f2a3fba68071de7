#include "recorder/wakeup.h"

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
 * Has the kernel change the shared control's `alive` when this thread dies. A robust mutex would do so too, but it
 * keeps list pointers in the shared memory, where a traced program could corrupt them.
 */
static void register_robust_futex(struct shared_control *control)
{
	static struct robust_list_head head;
	static struct robust_list entry;

	entry.next = &head.list;
	head.list.next = &entry;
	head.futex_offset = (long)((uintptr_t)&control->alive - (uintptr_t)&entry);
	syscall(SYS_set_robust_list, &head, sizeof(head));
}

/* Traced processes hold no descriptor, so the recorder sleeps on a futex. This thread wakes it for epoll events. */
static void *relay(void *argument)
{
	struct wakeup *wakeup = argument;
	struct epoll_event event;

	register_robust_futex(wakeup->control);
	wakeup->control->alive = wakeup->tid = own_thread_id();
	futex_wake(&wakeup->tid);
	for (;;) {
		if (epoll_wait(wakeup->edge_fd, &event, 1, -1) > 0)
			shared_control_wake_recorder(wakeup->control);
		else if (errno != EINTR)
			return NULL;
	}
}

bool wakeup_open(struct wakeup *wakeup, struct xt_error *err)
{
	pthread_t thread;

	wakeup->control_fd = memfd_create("xtrack-control", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	wakeup->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	wakeup->edge_fd = epoll_create1(EPOLL_CLOEXEC);
	if (wakeup->control_fd < 0 || wakeup->epoll_fd < 0 || wakeup->edge_fd < 0 ||
	    ftruncate(wakeup->control_fd, getpagesize()) != 0 ||
	    fcntl(wakeup->control_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
	    epoll_ctl(wakeup->edge_fd, EPOLL_CTL_ADD, wakeup->epoll_fd,
	              &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) != 0)
		return failure(err, "cannot set up shared memory: %m");
	wakeup->control = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, wakeup->control_fd, 0);
	if (wakeup->control == MAP_FAILED)
		return failure(err, "cannot set up shared memory: %m");
	if (!thread_start(&thread, relay, wakeup))
		return failure(err, "cannot start a thread; see `ulimit -u` and `ulimit -v`");
	pthread_detach(thread);
	while (wakeup->tid == 0)
		futex_wait(&wakeup->tid, 0, 1000000);
	return true;
}

bool wakeup_watch(struct wakeup *wakeup, int fd, void *data)
{
	return epoll_ctl(wakeup->epoll_fd, EPOLL_CTL_ADD, fd,
	                 &(struct epoll_event){ .events = EPOLLIN, .data.ptr = data }) == 0;
}

void wakeup_unwatch(struct wakeup *wakeup, int fd)
{
	epoll_ctl(wakeup->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

void wakeup_arm(struct wakeup *wakeup)
{
	/* Pairs with shared_control_wake_recorder(). Without the fence, reading the rings' heads could come first. */
	atomic_store(&wakeup->control->asleep, 1);
	atomic_thread_fence(memory_order_seq_cst);
	if (wakeup->control->alive != wakeup->tid)
		wakeup->control->alive = wakeup->tid;
}

void wakeup_sleep(struct wakeup *wakeup, uint32_t timeout_us)
{
	futex_wait(&wakeup->control->asleep, 1, timeout_us);
}
