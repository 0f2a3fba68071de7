#include "recorder/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "common/protocol/handshake.h"
#include "recorder/log.h"

enum { MAX_WAITING_OF_OTHER_USERS = 16, MAX_ACCEPTS_AT_ONCE = 64, MAX_PATHS = 64 };

static char *put_random_hex(char *text, size_t digits)
{
	uint8_t random[TOKEN_LENGTH];

	if (getrandom(random, digits, 0) != (ssize_t)digits)
		return NULL;
	for (size_t i = 0; i < digits; i++)
		*text++ = "0123456789abcdef"[random[i] % 16];
	return text;
}

bool listener_open(struct listener *listener, struct xt_error *err)
{
	static const char prefix[] = "xtrack-";
	struct sockaddr_un address;

	*listener = (struct listener){ .fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) };

	char *end = put_random_hex(stpcpy(listener->address, prefix), SOCKET_NAME_LENGTH - strlen(prefix));

	end = end ? put_random_hex(stpcpy(end, ":"), TOKEN_LENGTH) : NULL;
	if (end)
		sprintf(end, ":%u", geteuid());
	if (!end || listener->fd < 0 ||
	    bind(listener->fd, (struct sockaddr *)&address, handshake_address(listener->address, &address)) != 0 ||
	    listen(listener->fd, SOMAXCONN) != 0)
		return failure(err, "cannot open a local socket: %m");
	return true;
}

/* No link is followed, since the process's root may be a container's. */
static int open_socket_folder(pid_t pid)
{
	AUTO_CLOSE int root = procfs_open(pid, "root", O_PATH | O_DIRECTORY);
	AUTO_CLOSE int outer = openat(root, "dev", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return openat(outer, "shm", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void listener_add_path(struct listener *listener, pid_t pid, struct wakeup *wakeup)
{
	struct path_socket path = { socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
		                    open_socket_folder(pid) };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	mode_t mask = umask(0); /* as for the abstract one, the token is what admits a process */

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%.*s", path.folder, SOCKET_NAME_LENGTH,
	         listener->address);
	bool is_bound =
		listener->paths.count < MAX_PATHS && bind(path.fd, (struct sockaddr *)&address, sizeof(address)) == 0;

	umask(mask);
	if (!is_bound) {
		close_if_open(&path.fd);
		close_if_open(&path.folder);
		return;
	}
	listen(path.fd, SOMAXCONN);
	wakeup_watch(wakeup, path.fd, listener);
	vec_push(&listener->paths, path);
}

static int accept_any(const struct listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);

	for (size_t i = 0; fd < 0 && i < listener->paths.count; i++)
		fd = accept4(listener->paths.items[i].fd, NULL, NULL, SOCK_CLOEXEC);
	return fd;
}

static struct ucred peer_of(int socket)
{
	struct ucred peer = { .uid = -1 };

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer;
}

static void drop_waiting(struct listener *listener, size_t index)
{
	listener->waiting.count--;
	memmove(&listener->waiting.items[index], &listener->waiting.items[index + 1],
	        (listener->waiting.count - index) * sizeof(*listener->waiting.items));
}

/* Another user must not be able to use up our descriptors by connecting and saying nothing. */
static void limit_other_users(struct listener *listener)
{
	size_t count = 0;

	for (size_t index = listener->waiting.count;
	     listener->waiting.count > MAX_WAITING_OF_OTHER_USERS && index-- > 0;) {
		int fd = listener->waiting.items[index].fd;

		if (peer_of(fd).uid != geteuid() && ++count > MAX_WAITING_OF_OTHER_USERS) {
			close(fd);
			drop_waiting(listener, index);
		}
	}
}

void listener_adopt(struct listener *listener, int socket, struct wakeup *wakeup)
{
	vec_push(&listener->waiting, (struct waiting_socket){ socket, true });
	wakeup_watch(wakeup, socket, listener);
}

static bool has_token(const struct listener *listener, const struct hello *hello)
{
	const char *token = handshake_token(listener->address);
	unsigned difference = 0;

	/* No early exit, which would tell a guesser how far it had got. */
	for (size_t i = 0; i < TOKEN_LENGTH; i++)
		difference |= (uint8_t)(hello->token[i] ^ token[i]);
	return difference == 0;
}

static bool withholds_token(const struct hello *hello)
{
	for (size_t i = 0; i < TOKEN_LENGTH; i++)
		if (hello->token[i] != WITHHELD_TOKEN_CHARACTER)
			return false;
	return true;
}

enum hello_status { HELLO_VALID, HELLO_AWAITED, HELLO_REFUSED };

static enum hello_status read_hello(const struct listener *listener, struct waiting_socket from,
                                    struct connection *connection)
{
	ssize_t size = recv(from.fd, &connection->hello, sizeof(connection->hello), MSG_DONTWAIT);

	if (size < 0 && errno == EAGAIN)
		return HELLO_AWAITED;
	if (size <= (ssize_t)offsetof(struct hello, text) || connection->hello.version != PROTOCOL_VERSION ||
	    !(from.is_trusted || has_token(listener, &connection->hello) || withholds_token(&connection->hello))) {
		if (size != 0)
			log_debug("refused a connection from process %d", peer_of(from.fd).pid);
		close(from.fd);
		return HELLO_REFUSED;
	}
	connection->hello.text[MIN(size - offsetof(struct hello, text), sizeof(connection->hello.text)) - 1] = '\0';
	connection->socket = from.fd;

	struct ucred peer = peer_of(from.fd);

	connection->pid = peer.pid;
	connection->user = peer.uid;
	connection->withholds_token = withholds_token(&connection->hello);
	return HELLO_VALID;
}

bool listener_next(struct listener *listener, struct wakeup *wakeup, struct connection *connection)
{
	for (size_t index = 0; index < listener->waiting.count;) {
		enum hello_status status = read_hello(listener, listener->waiting.items[index], connection);

		if (status == HELLO_AWAITED)
			index++;
		else
			drop_waiting(listener, index);
		if (status == HELLO_VALID)
			return true;
	}
	for (int accepted = 0; accepted < MAX_ACCEPTS_AT_ONCE; accepted++) {
		struct waiting_socket from = { accept_any(listener), false };
		enum hello_status status = from.fd >= 0 ? read_hello(listener, from, connection) : HELLO_REFUSED;

		if (from.fd < 0 || status == HELLO_VALID)
			return from.fd >= 0;
		if (status == HELLO_AWAITED) {
			vec_push(&listener->waiting, from);
			wakeup_watch(wakeup, from.fd, listener);
			limit_other_users(listener);
		}
	}
	return false;
}

void listener_close(struct listener *listener)
{
	vec_for(waiting, &listener->waiting)
		close(waiting->fd);
	vec_free(&listener->waiting);
	vec_for(path, &listener->paths) {
		unlinkat(path->folder, strndupa(listener->address, SOCKET_NAME_LENGTH), 0);
		close(path->folder);
		close(path->fd);
	}
	vec_free(&listener->paths);
	close_if_open(&listener->fd);
}
