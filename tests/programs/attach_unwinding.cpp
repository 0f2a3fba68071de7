// After the input, unwinds through the frames of the shim, which the loader does not know.
#include <cstdio>
#include <cstdlib>
#include <execinfo.h>
#include <link.h>
#include <new>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#define CHECK(ok) ((ok) ? (void)0 : (std::fprintf(stderr, "FAILED: %s\n", #ok), _exit(1)))

static void *volatile kept, *caller;
static volatile size_t too_much = size_t(1) << 60;
static bool saw_caller;

static void on_exhaustion()
{
	void *frames[64];

	for (int left = backtrace(frames, 64); left > 0; left--)
		saw_caller |= frames[left - 1] == caller;
	kept = std::malloc(77);
	throw std::bad_alloc();
}

__attribute__((noinline)) static bool new_throws()
{
	caller = __builtin_return_address(0);
	try {
		kept = new char[too_much];
	} catch (const std::bad_alloc &) {
		return true;
	}
	return false;
}

struct Guard {
	bool *has_run;
	~Guard()
	{
		*has_run = true;
	}
};

static void *walk_modules(void *flag)
{
	Guard guard{ static_cast<bool *>(flag) };

	pthread_cancel(pthread_self());
	dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return pause(); }, nullptr);
	return nullptr;
}

int main()
{
	void *frame;
	pthread_t thread;
	bool has_run = false;
	char byte;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
	backtrace(&frame, 1);
	std::set_new_handler(on_exhaustion);
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) == 1);
	CHECK(new_throws() && saw_caller);
	CHECK(pthread_create(&thread, nullptr, walk_modules, &has_run) == 0 && pthread_join(thread, nullptr) == 0);
	CHECK(has_run);
	_exit(0);
}
