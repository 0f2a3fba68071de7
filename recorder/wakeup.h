/* Lets the recorder sleep until a ring fills or a descriptor is ready, and lets processes see that it is alive. */
#pragma once
#include <pthread.h>

#include "common/base/error.h"
#include "common/protocol/ring.h"

struct wakeup {
	struct shared_control *control;
	int control_fd;
	int epoll_fd; /* whatever is added here wakes the recorder when it becomes ready */
	int edge_fd;
	_Atomic uint32_t tid;
};

/* It lasts as long as the process, and must not move. */
bool wakeup_open(struct wakeup *wakeup, struct xt_error *err);

/* Reports `fd`, when readable, with this pointer. */
bool wakeup_watch(struct wakeup *wakeup, int fd, void *data);
/* Before `data` is freed. Closing is not enough while a child that is being spawned has a copy of the descriptor. */
void wakeup_unwatch(struct wakeup *wakeup, int fd);

/* Call before looking for work: the next sleep is cut short by anything that comes after. */
void wakeup_arm(struct wakeup *wakeup);
void wakeup_sleep(struct wakeup *wakeup, uint32_t timeout_us);
