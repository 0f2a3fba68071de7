/* The socket to which traced processes connect. Its name is public, so each must show the token. */
#pragma once
#include <sys/types.h>

#include "common/base/memory.h"
#include "common/protocol/protocol.h"
#include "recorder/wakeup.h"

struct connection {
	int socket;
	pid_t pid;
	uid_t user;
	bool withholds_token; /* so the caller must check who it is */
	struct hello hello;
};

struct waiting_socket {
	int fd;
	bool is_trusted; /* it needs no token */
};

/* A second way in, in the SOCKET_FOLDER that some process sees. */
struct path_socket {
	int fd, folder;
};

struct listener {
	int fd;
	char address[ADDRESS_BYTES];
	VEC(struct path_socket) paths;
	VEC(struct waiting_socket) waiting; /* connected, but yet to say hello */
};

bool listener_open(struct listener *listener, struct xt_error *err);

/* Also listens at a path that this process sees, unless it does so already or cannot. */
void listener_add_path(struct listener *listener, pid_t pid, struct wakeup *wakeup);

/* Takes over a socket whose other end is known to be ours. */
void listener_adopt(struct listener *listener, int socket, struct wakeup *wakeup);

/* The next process that has said a valid hello. The caller closes its socket. */
bool listener_next(struct listener *listener, struct wakeup *wakeup, struct connection *connection);

/* Processes that come later run untraced. */
void listener_close(struct listener *listener);
