#include "recorder/terminal.h"

#include <fcntl.h>
#include <unistd.h>

bool terminal_has_split_job(pid_t program)
{
	return program != 0 && getpgrp() == getpid() && getpgid(program) == program;
}

bool terminal_pass(pid_t from, pid_t to)
{
	int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return false;

	/* With SIGTTOU blocked, this works from the background too. */
	bool passed = tcgetpgrp(fd) == from && tcsetpgrp(fd, to) == 0;

	close(fd);
	return passed;
}
