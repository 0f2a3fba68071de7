/* The HTTP server, on libmicrohttpd. It only reads, and bounds its connections and what each may send. */
#pragma once
#include "tools/serve/pages.h"

struct http_server {
	struct pages *pages;
	struct MHD_Daemon *daemon;
	bool is_loopback;
	char url[128];
};

/* `address` is "HOST:PORT", with an IPv6 address in brackets. With no host it listens on all. Port 0 takes a free one.
 */
bool http_start(struct http_server *server, struct pages *pages, const char *address, struct xt_error *err);
void http_stop(struct http_server *server);

/* Whether the value of a Host header names this machine's loopback. */
bool http_is_local_host(const char *host);
