#!/usr/bin/python3
"""Boot an emulated AArch64 machine, run a command in /src there, and exit as that does.

It runs in the root that `prepare` has set up. The machine sees /src, /build and /aarch64, read-only.
"""
import argparse
import os
import pathlib
import shlex
import shutil
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
SYSTEM = pathlib.Path("/aarch64")


def pack(folder: pathlib.Path, archive: pathlib.Path, selection: str = "") -> None:
    """Appends to an initramfs."""
    with archive.open("ab") as out:
        subprocess.run(f"find . {selection} | cpio --quiet -o -H newc", shell=True, cwd=folder, stdout=out, check=True)


def make_initramfs(archive: pathlib.Path, kernel: pathlib.Path) -> None:
    pack(SYSTEM / "root", archive, "! -name '*.a' ! -path './usr/include/*'")
    pack(kernel, archive, "-path './modules*'")
    pack(HERE, archive, "-name init")


def compiler_command(name: str, c_flags: str) -> list[str]:
    c_compiler = [f"aarch64-linux-gnu-{'g++' if name == 'c++' else 'gcc'}", f"--sysroot={SYSTEM}/root", *c_flags.split()]
    if name == "go":
        return ["env", "GOARCH=arm64", "CGO_ENABLED=1", f"CC={shlex.join(c_compiler)}", "go"]
    return c_compiler


def compile_for(request: pathlib.Path) -> None:
    """See host-compiler. This process's /tmp is the machine's /host/tmp."""
    folder, compiler, c_flags, *arguments = os.fsdecode(request.read_bytes()).split("\0")[:-1]
    request.unlink()
    with (request.with_suffix(".in").open() as source, request.with_suffix(".out").open("w") as out,
          request.with_suffix(".err").open("w") as errors):
        status = subprocess.call(compiler_command(compiler, c_flags) + arguments, cwd=folder,
                                 stdin=source, stdout=out, stderr=errors)
    request.with_suffix(".status").write_text(f"{status}\n")


def emulator_command(args: argparse.Namespace, initramfs: pathlib.Path) -> list[str]:
    # Signing with the architecture's own cipher is several times slower to emulate.
    cpu = "max,pauth-impdef=on," + (f"sve-max-vq={args.sve // 128}" if args.sve else "sve=off")
    cpu += "" if args.sme else ",sme=off"
    command = ["qemu-system-aarch64", "-M", "virt,mte=on" if args.mte else "virt", "-cpu", args.cpu or cpu,
               *(["-smp", "1", "-icount", "shift=0,sleep=off"] if args.count_instructions else ["-smp", "2"]),
               "-m", "4G", "-display", "none", "-serial", "stdio", "-nic", "none", "-no-reboot",
               "-kernel", f"{SYSTEM}/{args.kernel}/image", "-initrd", str(initramfs),
               "-append", "console=ttyAMA0 loglevel=1 panic=-1 mitigations=off kpti=0"]
    for tag in ("tmp", "src", "build", "aarch64"):
        command += ["-fsdev", f"local,id={tag},path=/{tag},security_model=none,multidevs=remap",
                    "-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]
    return command


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", choices=("4k", "16k", "64k", "oldest", "newest"), default="4k", help="see prepare")
    parser.add_argument("--sve", type=int, default=0, metavar="BITS", help="have SVE, with vectors this long")
    parser.add_argument("--sme", action="store_true", help="have the matrix extension too")
    parser.add_argument("--mte", action="store_true", help="have memory tagging")
    parser.add_argument("--cpu", help="one of qemu's models, in place of one with every feature")
    parser.add_argument("--count-instructions", action="store_true", help="each takes 1 ns of the machine's time")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()

    # In this mount namespace alone, so that what the compiler leaves goes with it.
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/tmp"], check=True)
    exchange = pathlib.Path("/tmp/.machine")
    exchange.mkdir()
    (exchange / "command").write_text(shlex.join(args.command))
    initramfs = pathlib.Path(tempfile.mkdtemp()) / "initramfs"
    make_initramfs(initramfs, SYSTEM / args.kernel)
    with subprocess.Popen(emulator_command(args, initramfs), stdin=subprocess.DEVNULL) as emulator:
        while emulator.poll() is None:
            for request in exchange.glob("*.request"):
                compile_for(request)
            time.sleep(0.02)
    shutil.rmtree(initramfs.parent)
    if not (exchange / "status").exists():
        sys.exit("the machine stopped before its command had ended")
    return int((exchange / "status").read_text())


if __name__ == "__main__":
    sys.exit(main())
