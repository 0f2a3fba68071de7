// what: map_segment maps and never unmaps, while the heap stays small.
// build: cc -O1 -g -o {exe} {src}
// finds: growing map_segment
#include <sys/mman.h>
#include <unistd.h>

static void *volatile segment;

__attribute__((noinline)) static void map_segment(void)
{
    segment = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(void)
{
    for (int i = 0; i < 400; i++) {
        map_segment();
        usleep(2000);
    }
}
