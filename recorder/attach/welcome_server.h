/* Gets the welcome, with its descriptors, to the shim: through a socket of ours, or else through one that it offers. */
#pragma once
#include <pthread.h>

#include "common/protocol/attach_arguments.h"
#include "recorder/attach/attach.h"
#include "recorder/attach/target.h"

/* It starts with the first two members set, and the rest zero. */
struct welcome_server {
	const struct injection *injection;
	const struct target *target;
	_Atomic uint64_t arguments;        /* their address in the target while the shim runs, else 0 */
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
bool welcome_server_start(struct welcome_server *server, pid_t tid, struct xt_error *err);
void welcome_server_stop(struct welcome_server *server);

/* For ATTACH_OFFERS_SOCKET. */
void welcome_server_take_offer(struct welcome_server *server, pid_t tid, int their_socket);
