#include "symbols/quiet_thread.h"

#include <signal.h>

enum { STACK_BYTES = 256 << 10 };

int start_quiet_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);

	int error = pthread_attr_setsigmask_np(&attributes, &all) ?: pthread_create(thread, &attributes, run, argument);

	pthread_attr_destroy(&attributes);
	return error;
}
