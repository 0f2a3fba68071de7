#include "common/protocol/handshake.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

union passed_fds {
	struct cmsghdr header;
	char space[CMSG_SPACE(WELCOME_FD_COUNT * sizeof(int))];
};

socklen_t handshake_address(const char *recorder, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path + 1, recorder, SOCKET_NAME_LENGTH);
	return offsetof(struct sockaddr_un, sun_path) + 1 + SOCKET_NAME_LENGTH;
}

bool handshake_is_valid(const char *recorder)
{
	size_t length = strlen(recorder);

	return length > SOCKET_NAME_LENGTH + TOKEN_LENGTH + 2 && length < ADDRESS_BYTES;
}

static bool listener_is_trusted(int socket, const char *recorder)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	uid_t expected = 0;

	for (const char *digit = handshake_token(recorder) + TOKEN_LENGTH + 1; *digit; digit++)
		expected = expected * 10 + (*digit - '0');
	/* In a user namespace the recorder's user has another number, which is then this process's own. */
	return syscall(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (peer.uid == expected || peer.uid == (uid_t)syscall(SYS_geteuid));
}

static bool connects(int socket, const struct sockaddr_un *address, socklen_t length)
{
	long result;

	do
		result = syscall(SYS_connect, socket, address, length);
	while (result != 0 && errno == EINTR);
	return result == 0;
}

int handshake_connect(const char *recorder)
{
	struct sockaddr_un address;
	socklen_t length = handshake_address(recorder, &address);
	int fd = (int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	bool is_connected = connects(fd, &address, length);

	if (!is_connected) {
		memcpy(stpcpy(address.sun_path, SOCKET_FOLDER), recorder, SOCKET_NAME_LENGTH);
		is_connected = connects(fd, &address, sizeof(address));
	}
	if (is_connected && listener_is_trusted(fd, recorder))
		return fd;
	syscall(SYS_close, fd);
	errno = ECONNREFUSED;
	return -1;
}

bool handshake_send_welcome(int socket, const struct welcome *welcome, const int fds[WELCOME_FD_COUNT])
{
	union passed_fds control = { .space = { 0 } };
	struct iovec data = { (void *)welcome, sizeof(*welcome) };
	struct msghdr message = {
		.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)
	};

	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	control.header.cmsg_len = CMSG_LEN(WELCOME_FD_COUNT * sizeof(int));
	memcpy(CMSG_DATA(&control.header), fds, WELCOME_FD_COUNT * sizeof(int));
	return syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof(*welcome);
}

bool handshake_receive_welcome(int socket, struct welcome *welcome, int fds[WELCOME_FD_COUNT], int flags)
{
	union passed_fds control = { .space = { 0 } };
	struct iovec data = { welcome, sizeof(*welcome) };
	struct msghdr message = {
		.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)
	};
	long size;

	do
		size = syscall(SYS_recvmsg, socket, &message, flags | MSG_CMSG_CLOEXEC);
	while (size < 0 && errno == EINTR);

	bool has_fds = size > 0 && message.msg_controllen > 0 && control.header.cmsg_type == SCM_RIGHTS;
	size_t count = has_fds ? (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;

	memcpy(fds, CMSG_DATA(&control.header), WELCOME_FD_COUNT * sizeof(int));
	if (size == sizeof(*welcome) && count == WELCOME_FD_COUNT && welcome->version == PROTOCOL_VERSION)
		return true;
	for (size_t i = 0; i < MIN(count, WELCOME_FD_COUNT); i++)
		syscall(SYS_close, fds[i]);
	errno = size == 0 ? ECONNREFUSED : EMFILE;
	return false;
}
