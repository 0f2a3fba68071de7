#include "symbols/pin.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t expanded_bytes;
static volatile sig_atomic_t met_truncation;

void pin_file(struct pin *pin, int fd)
{
	struct stat status;

	*pin = (struct pin){ 0 };
	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size <= 0)
		return;

	void *data = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data != MAP_FAILED)
		*pin = (struct pin){ .data = data, .size = status.st_size, .mapped_bytes = 1 };
}

static bool resize(struct pin *pin, size_t bytes)
{
	void *data = mremap(pin->data, pin->mapped_bytes, bytes, MREMAP_MAYMOVE);

	if (data == MAP_FAILED)
		return false;
	expanded_bytes += bytes - pin->mapped_bytes;
	pin->data = data;
	pin->mapped_bytes = bytes;
	return true;
}

bool pin_expand(struct pin *pin)
{
	return resize(pin, pin->size);
}

void pin_shrink(struct pin *pin)
{
	resize(pin, 1);
}

void pin_release(struct pin *pin)
{
	if (pin->data) {
		munmap(pin->data, pin->mapped_bytes);
		expanded_bytes -= pin->mapped_bytes - 1;
	}
	*pin = (struct pin){ 0 };
}

size_t pins_expanded_bytes(void)
{
	return expanded_bytes;
}

static void on_bus_error(int number, siginfo_t *info, void *context UNUSED)
{
	void *page = (void *)((uintptr_t)info->si_addr & -(uintptr_t)getpagesize());

	met_truncation = true;
	if (info->si_code != BUS_ADRERR ||
	    mmap(page, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

void pins_survive_truncation(void)
{
	sigaction(SIGBUS, &(struct sigaction){ .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO }, NULL);
}

bool pins_met_truncation(void)
{
	bool met = met_truncation;

	met_truncation = false;
	return met;
}
