#include "recorder/leaks/kernel_pointers.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/procfs.h"

/* Adds the hexadecimal number that follows each `label`, after any text up to `separator`. */
static void add_values(pid_t pid, const char *file, const char *label, char separator, word_values *values)
{
	AUTO_FREE char *text = procfs_read(pid, file, NULL);

	for (char *at = text; at && (at = strstr(at, label)) && (at = strchr(at, separator));)
		vec_push(values, strtoull(at + 1, &at, 16));
}

void kernel_pointers_list(pid_t pid, word_values *values)
{
	static const char epoll[] = "anon_inode:[eventpoll]";
	int fd = procfs_open(pid, "fd", O_RDONLY | O_DIRECTORY);
	DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;

	add_values(pid, "timers", "signal:", '/', values);
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		char target[sizeof(epoll)] = "", file[sizeof("fdinfo/") + sizeof(entry->d_name)];

		if (readlinkat(fd, entry->d_name, target, sizeof(target) - 1) < 0 || strcmp(target, epoll) != 0)
			continue;
		snprintf(file, sizeof(file), "fdinfo/%s", entry->d_name);
		add_values(pid, file, "data:", ':', values);
	}
	if (folder)
		closedir(folder);
	else if (fd >= 0)
		close(fd);
}
