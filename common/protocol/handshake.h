/* The socket calls of the protocol, as raw system calls: the shim must not be cancelled in them. They set errno. */
#pragma once
#include <sys/socket.h>
#include <sys/un.h>

#include "common/protocol/protocol.h"

/* The abstract socket that the value of RECORDER_VARIABLE names. Returns the address's length. */
socklen_t handshake_address(const char *recorder, struct sockaddr_un *address);

static inline const char *handshake_token(const char *recorder)
{
	return recorder + SOCKET_NAME_LENGTH + 1;
}

bool handshake_is_valid(const char *recorder);

/* Returns a connected socket, or -1. Refuses another user's listener, which may have taken a dead recorder's name. */
int handshake_connect(const char *recorder);

bool handshake_send_welcome(int socket, const struct welcome *welcome, const int fds[WELCOME_FD_COUNT]);

/* On failure no descriptor is left open. */
bool handshake_receive_welcome(int socket, struct welcome *welcome, int fds[WELCOME_FD_COUNT], int flags);
