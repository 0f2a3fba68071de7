/* The two functions that `xtrack --pid` calls in its target: see common/protocol.h. */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/linkage.h"
#include "preload/process_facts.h"
#include "preload/session.h"
#include "preload/system.h"
#include "preload/unwind_libunwind.h"

#define EXPORTED __attribute__((visibility("default")))

enum { OWN_END, RECORDERS_END };

static int sockets[2];

EXPORTED long xtrack_attach_open(long protocol_version)
{
	KEEP_ERRNO;

	if (protocol_version != PROTOCOL_VERSION)
		return ATTACH_OTHER_VERSION;
	session_start();
	if (session_check())
		return ATTACH_BEING_RECORDED;
	if (syscall(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
		return ATTACH_NO_RESOURCES;
	return sockets[RECORDERS_END];
}

static long join(void)
{
	char byte;

	if (syscall(SYS_recvfrom, sockets[OWN_END], &byte, 1, MSG_PEEK | MSG_DONTWAIT, NULL, NULL) <= 0)
		return ATTACH_NO_WELCOME;
	/* Before recording begins: a malloc that is seen while a free is not would look like a leak. */
	linkage_redirect();
	if (!session_join(sockets[OWN_END], MSG_DONTWAIT))
		return ATTACH_NO_RESOURCES;
	if (shim.welcome.unwinder != UNWINDER_CACHED)
		libunwind_load();
	process_facts_apply_tunables(shim.welcome.tunables);
	process_facts_send_first(CALLER);
	return 0;
}

EXPORTED long xtrack_attach_start(void)
{
	KEEP_ERRNO;

	syscall(SYS_close, sockets[RECORDERS_END]);

	long result = join();

	syscall(SYS_close, sockets[OWN_END]);
	return result;
}
