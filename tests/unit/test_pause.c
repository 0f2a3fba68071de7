/* Pauses a process just as it goes into a wait of the kind that any stop ends with EINTR. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/units.h"
#include "recorder/attach/pause.h"

enum { ROUNDS = 400, LONG_S = 500 };

struct wait_kind {
	bool (*wait)(void);
	void (*wake)(pid_t waiter);
	int caught_signal; /* never sent */
};

/* Shared with the waiter. */
struct progress {
	atomic_int rounds_begun, rounds_ended, error;
	_Atomic uint64_t wait_at_ns;
	uint64_t stopped_at_ns;
};

static const struct timespec long_time = { LONG_S, 0 };
static int sockets[2], poller, semaphore;

static bool wait_for_signal(void)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR2);
	return sigtimedwait(&wanted, NULL, &long_time) == SIGUSR2;
}

static void send_signal(pid_t waiter)
{
	assert_int_equal(kill(waiter, SIGUSR2), 0);
}

static bool wait_for_semaphore(void)
{
	return semtimedop(semaphore, &(struct sembuf){ .sem_op = -1 }, 1, &long_time) == 0;
}

static void raise_semaphore(pid_t waiter UNUSED)
{
	assert_int_equal(semop(semaphore, &(struct sembuf){ .sem_op = 1 }, 1), 0);
}

static bool wait_in_recv(void)
{
	return recv(sockets[0], &(char){ 0 }, 1, 0) == 1;
}

static bool wait_in_epoll(void)
{
	return epoll_wait(poller, &(struct epoll_event){ 0 }, 1, -1) == 1 && wait_in_recv();
}

static void send_byte(pid_t waiter UNUSED)
{
	assert_int_equal(write(sockets[1], "", 1), 1);
}

static void do_nothing(int signal UNUSED)
{
}

static _Noreturn void run_waiter(const struct wait_kind *kind, struct progress *progress)
{
	sigset_t blocked;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int number = 1; number < NSIG; number++)
		signal(number, number == kind->caught_signal ? do_nothing : SIG_DFL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	for (int round = 1;; round++) {
		progress->rounds_ended = round - 1;
		while (progress->rounds_begun < round || monotonic_ns() < progress->wait_at_ns)
			;
		if (!kind->wait())
			progress->error = errno;
	}
}

static bool note_stop(struct pause *pause, still_threads *threads UNUSED, struct xt_error *err UNUSED)
{
	((struct progress *)pause->context)->stopped_at_ns = monotonic_ns();
	return true;
}

/* From round to round the wait begins later, through all the time that it takes to stop the process. */
static int run_rounds(const struct wait_kind *kind, struct progress *progress, pid_t waiter)
{
	AUTO_FREE restarted_waits waits = { 0 };
	struct pause pause = { waiter, &waits, .work = note_stop, .context = progress };
	struct xt_error err;
	uint64_t stopping_ns = 0;
	int pauses = 0;

	for (int round = 1; round <= ROUNDS && !progress->error; round++) {
		while (progress->rounds_ended < round - 1)
			usleep(20);

		uint64_t start_ns = monotonic_ns();

		progress->wait_at_ns = start_ns + stopping_ns * round / ROUNDS;
		progress->rounds_begun = round;
		if (pause_process(&pause, &err)) {
			stopping_ns = progress->stopped_at_ns - start_ns;
			pauses++;
		}
		kind->wake(waiter);
	}
	return pauses;
}

static void check_wait_goes_on(struct wait_kind kind)
{
	struct progress *progress =
		mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(progress, MAP_FAILED);
	progress->rounds_ended = -1;

	pid_t waiter = fork();

	assert_true(waiter >= 0);
	if (waiter == 0)
		run_waiter(&kind, progress);

	int pauses = run_rounds(&kind, progress, waiter);

	kill(waiter, SIGKILL);
	waitpid(waiter, NULL, 0);
	assert_int_equal(progress->error, 0);
	assert_in_range(pauses, ROUNDS / 2, ROUNDS);
	munmap(progress, sizeof(*progress));
}

static void sigtimedwait_goes_on_beside_a_handler_that_is_blocked(void **state UNUSED)
{
	check_wait_goes_on((struct wait_kind){ wait_for_signal, send_signal, SIGUSR2 });
}

static void semtimedop_goes_on(void **state UNUSED)
{
	check_wait_goes_on((struct wait_kind){ wait_for_semaphore, raise_semaphore, 0 });
}

static void a_receive_with_a_timeout_goes_on(void **state UNUSED)
{
	check_wait_goes_on((struct wait_kind){ wait_in_recv, send_byte, 0 });
}

static void epoll_wait_goes_on_beside_a_handler(void **state UNUSED)
{
	check_wait_goes_on((struct wait_kind){ wait_in_epoll, send_byte, SIGUSR1 });
}

static int open_all(void **state UNUSED)
{
	poller = epoll_create1(0);
	semaphore = semget(IPC_PRIVATE, 1, 0600);
	return semaphore < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0 ||
	       setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ LONG_S, 0 },
	                  sizeof(struct timeval)) != 0 ||
	       epoll_ctl(poller, EPOLL_CTL_ADD, sockets[0], &(struct epoll_event){ .events = EPOLLIN }) != 0;
}

static int close_all(void **state UNUSED)
{
	return close(poller) | close(sockets[0]) | close(sockets[1]) | semctl(semaphore, 0, IPC_RMID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(sigtimedwait_goes_on_beside_a_handler_that_is_blocked, open_all,
		                                close_all),
		cmocka_unit_test_setup_teardown(semtimedop_goes_on, open_all, close_all),
		cmocka_unit_test_setup_teardown(a_receive_with_a_timeout_goes_on, open_all, close_all),
		cmocka_unit_test_setup_teardown(epoll_wait_goes_on_beside_a_handler, open_all, close_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
