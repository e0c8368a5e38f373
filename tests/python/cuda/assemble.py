"""Compiles to machine code, for several GPUs, each kernel that PLAIT_CUDA_DUMP has written."""

import argparse
import ctypes
import itertools
import os
import re
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LIBRARIES = Path(sysconfig.get_path("purelib")) / "nvidia" / "cuda_nvrtc" / "lib"
CAPABILITIES = [75, 80, 86, 90, 120]


def strings(texts):
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def compile_to_cubin(nvrtc, source, capability):
    """Whether it compiled, and the log. The source's first line gives plait's own options."""
    text = source.read_text()
    options = [
        option for option in text.splitlines()[0].split()[1:] if "architecture" not in option
    ]
    options += [f"-arch=sm_{capability}", f"-I{source.parent / 'include'}", "-Xptxas=-v"]
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), text.encode(), None, 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(program, len(options), strings(options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status == 0, log.value.decode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--for", dest="capabilities", type=int, nargs="+", default=CAPABILITIES)
    parser.add_argument("--refuse-spills", action="store_true")
    args = parser.parse_args()
    nvrtc = ctypes.CDLL(LIBRARIES / "libnvrtc.so.12")
    sources = sorted(args.folder.glob("*.cu"))
    jobs = list(itertools.product(sources, args.capabilities))
    failures = spilling = most_registers = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda job: compile_to_cubin(nvrtc, *job), jobs)
        for (source, capability), (compiled, log) in zip(jobs, results, strict=True):
            registers = [int(count) for count in re.findall(r"Used (\d+) registers", log)]
            spills = any(map(int, re.findall(r"(\d+) bytes spill", log)))
            spilling += spills
            most_registers = max([most_registers, *registers])
            if not (compiled and registers) or (spills and args.refuse_spills):
                failures += 1
                print(f"{source} for sm_{capability}:\n{log}")
    print(
        f"{len(sources)} sources for {args.capabilities}: {failures} failed, {spilling} spill, "
        f"and the most registers is {most_registers}."
    )
    return 1 if failures or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
