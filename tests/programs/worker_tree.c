/* A master with a worker, which has one of its own. Each line of input is a command for the master to run. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "xtrack.h"

static void *volatile sink;
static char pool[64];

__attribute__((noinline)) static void serve(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;; usleep(1000)) {
		sink = malloc(100);
		xtrack_report_alloc(pool, 33);
		xtrack_report_free(pool);
	}
}

int main(void)
{
	char line[1024];

	if (fork() == 0) {
		if (fork() != 0)
			puts("ready");
		fflush(stdout);
		serve();
	}
	while (fgets(line, sizeof(line), stdin)) {
		printf("%d\n", system(line)); /* NOLINT(cert-env33-c) */
		fflush(stdout);
	}
	return 0;
}
