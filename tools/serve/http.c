#include "tools/serve/http.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <netdb.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/base/safe_open.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result handler_result;
#else
typedef int handler_result;
#endif

enum { MAX_CONNECTIONS = 32, MAX_REQUEST_BYTES = 32 << 10, IDLE_SECONDS = 30, MAX_PORT = 65535 };

static bool is_port(const char *text)
{
	return *text && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= MAX_PORT;
}

/* Cuts the text in place, and returns the host without brackets. *port is NULL if there is none. */
static char *split_address(char *text, char **port)
{
	char *end = *text == '[' ? strchr(text, ']') : NULL, *colon = strchr(end ?: text, ':');

	*port = colon ? colon + 1 : NULL;
	if (colon)
		*colon = '\0';
	if (!end || end[1])
		return text;
	*end = '\0';
	return text + 1;
}

static bool is_loopback(int family, const void *address)
{
	return family == AF_INET ? *(const uint8_t *)address == IN_LOOPBACKNET
	                         : IN6_IS_ADDR_LOOPBACK((const struct in6_addr *)address);
}

bool http_is_local_host(const char *header)
{
	AUTO_FREE char *copy = xstrdup(header);
	char *port, *host = split_address(copy, &port);
	int family = strchr(host, ':') ? AF_INET6 : AF_INET;
	struct in6_addr address;

	return (!port || is_port(port)) && (strcasecmp(host, "localhost") == 0 ||
	                                    (inet_pton(family, host, &address) == 1 && is_loopback(family, &address)));
}

/* A web page can make its own name resolve to the loopback, but the browser then sends that name. */
static struct page page_for(const struct http_server *server, struct MHD_Connection *connection, const char *method,
                            const char *path)
{
	const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);

	if (server->is_loopback && host && !http_is_local_host(host))
		return page_of_text(MHD_HTTP_FORBIDDEN,
		                    "on the loopback, the Host header must be localhost or its address");
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return page_of_text(MHD_HTTP_METHOD_NOT_ALLOWED, "xtrack_serve only reads");
	return pages_get(server->pages, path,
	                 MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds"));
}

/* It answers as soon as the headers are there. A body is thus never read, and the connection closes afterwards. */
static handler_result answer(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                             const char *version UNUSED, const char *upload UNUSED, size_t *upload_size UNUSED,
                             void **state UNUSED)
{
	struct page page = page_for(server, connection, method, path);
	struct MHD_Response *response = MHD_create_response_from_buffer(page.size, page.body, MHD_RESPMEM_MUST_FREE);

	if (!response) {
		free(page.body);
		return MHD_NO;
	}
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, page.type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	if (page.status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	handler_result result = MHD_queue_response(connection, page.status, response);

	MHD_destroy_response(response);
	return result;
}

static int listen_at(const char *address, struct xt_error *err)
{
	AUTO_FREE char *copy = xstrdup(address);
	char *port, *host = split_address(copy, &port);
	struct addrinfo hints = { .ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM }, *found;

	if (!port || !is_port(port)) {
		error_set(err, "--listen %s: expected an address and a port, such as 127.0.0.1:6060 or [::]:6060",
		          address);
		return -1;
	}
	int problem = getaddrinfo(*host ? host : NULL, port, &hints, &found);

	if (problem) {
		error_set(err, "cannot listen at %s: %s", address, gai_strerror(problem));
		return -1;
	}
	int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (fd < 0 || bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
		error_set(err, "cannot listen at %s: %m", address);
		close_if_open(&fd);
	}
	freeaddrinfo(found);
	return fd;
}

static void describe_socket(struct http_server *server, int fd)
{
	union {
		struct sockaddr any;
		struct sockaddr_in four;
		struct sockaddr_in6 six;
	} bound = { .six = { 0 } };
	socklen_t size = sizeof(bound);
	char host[INET6_ADDRSTRLEN] = "", port[sizeof("65535")] = "";

	getsockname(fd, &bound.any, &size);
	getnameinfo(&bound.any, size, host, sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	bool is_six = bound.any.sa_family == AF_INET6;

	server->is_loopback =
		is_six ? is_loopback(AF_INET6, &bound.six.sin6_addr) : is_loopback(AF_INET, &bound.four.sin_addr);
	snprintf(server->url, sizeof(server->url), is_six ? "http://[%s]:%s/" : "http://%s:%s/", host, port);
}

bool http_start(struct http_server *server, struct pages *pages, const char *address, struct xt_error *err)
{
	int fd = listen_at(address, err);

	if (fd < 0)
		return false;
	*server = (struct http_server){ .pages = pages };
	describe_socket(server, fd);
	server->daemon = MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL,
	                                  answer, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
	                                  (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
	                                  (size_t)MAX_REQUEST_BYTES, MHD_OPTION_CONNECTION_TIMEOUT,
	                                  (unsigned)IDLE_SECONDS, MHD_OPTION_END);
	return server->daemon || failure(err, "cannot start the server at %s", address);
}

void http_stop(struct http_server *server)
{
	server->pages->is_stopping = true;
	MHD_stop_daemon(server->daemon);
}
