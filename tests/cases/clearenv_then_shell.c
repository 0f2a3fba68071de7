// what: Programs that system and popen start after clearenv are recorded, and their quoting and status are kept.
// build: cc -O1 -g -fno-builtin -o {exe} {src}
// exit: 0
// expect: main;child_block allocations=2 leaked=154
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;

NOINLINE static void child_block(void) { sink = malloc(77); }

int main(int count, char **arguments)
{
    char command[4200], line[100];

    if (count > 1) {
        child_block();
        printf("%s, HOME is %s\n", arguments[1], getenv("HOME") ? "set" : "unset");
        return 7;
    }
    clearenv();
    snprintf(command, sizeof command, "'%s' \"it's $0\"", arguments[0]);
    printf("system: %d\n", WEXITSTATUS(system(command)));
    FILE *child = popen(command, "r");
    printf("read: %s", fgets(line, sizeof line, child));
    printf("popen: %d\n", WEXITSTATUS(pclose(child)));
    printf("a shell: %d\n", system(NULL) != 0);
    return 0;
}
