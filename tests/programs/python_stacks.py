"""Keeps blocks of 1, 2, 3... megabytes from many kinds of code, and prints the stacks that tracemalloc has for them."""
import asyncio
import functools
import json
import os
import threading
import tracemalloc

KEPT = []
tracemalloc.start(100)


def keep():
    KEPT.append(bytes((len(KEPT) + 1) * 1000000))


def generator():
    yield
    keep()
    yield


async def coroutine():
    await asyncio.sleep(0)
    keep()


class Built:
    keep()

    def __init__(self, keeps):
        if keeps:
            keep()


def größe_Ω():
    keep()


def recurse(depth):
    return recurse(depth - 1) if depth else keep()


def hot(turns):
    for turn in range(turns):
        Built(
            turn == turns - 1
        )


list(generator())
asyncio.run(coroutine())
[keep() for _ in range(2)]
sorted([1], key=lambda _: functools.partial(keep)())
größe_Ω()
recurse(40)
hot(3000)
thread = threading.Thread(target=hot, args=(3000,))
thread.start()
thread.join()
for number in range(30):
    exec(compile("\n" * (number % 3) + "keep()", f"made_{number % 7}.py", "exec"))
print(json.dumps([[[frame.filename, frame.lineno] for frame in reversed(tracemalloc.get_object_traceback(block))]
                  for block in KEPT]), flush=True)
os._exit(0)
