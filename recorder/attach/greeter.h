/* Gets the welcome, with its descriptors, to the shim: through a socket of ours, or else through one that it offers. */
#pragma once
#include <pthread.h>

#include "common/protocol/attach_orders.h"
#include "recorder/attach/attach.h"
#include "recorder/attach/target.h"

/* It starts with the first two members set, and the rest zero. */
struct greeter {
	const struct injection *injection;
	const struct target *target;
	_Atomic uint64_t orders;           /* their address in the target while the shim runs, else 0 */
	char name[SOCKET_NAME_LENGTH + 1]; /* "" unless it listens */
	bool has_started;
	int listener;
	pthread_t thread;
	_Atomic bool has_failed;
	struct xt_error failure;
};

/*
 * Listens in the thread's network namespace if it can, which may move the calling thread there. Fails if neither way is
 * open. Only the first call has an effect.
 */
bool greeter_start(struct greeter *greeter, pid_t tid, struct xt_error *err);
void greeter_stop(struct greeter *greeter);

/* For ATTACH_OFFERS_SOCKET. */
void greeter_take_offer(struct greeter *greeter, pid_t tid, int their_socket);
