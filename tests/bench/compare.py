"""compare.py [NAME...]: measures ktally beside its peers. Run it as root, on a quiet machine."""
import sys

import answering
import captures
import dlang
import growth
import reporting
import sampling
import starting
import syscalls
import unwinding

USUAL = [starting.startup, sampling.answer, sampling.per_sample, sampling.missing,
         sampling.slowdown, unwinding.user_stacks, syscalls.per_call, syscalls.per_file,
         reporting.interrupt, growth.growth, growth.processes, dlang.one_liners, answering.why,
         captures.captures]
BY_NAME = {benchmark.__name__: benchmark for benchmark in
           [*USUAL, reporting.lines, dlang.functions]}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(BY_NAME):
        sys.exit(f"{__doc__}\nThe names are {', '.join(BY_NAME)}.")
    for benchmark in [BY_NAME[name] for name in sys.argv[1:]] or USUAL:
        benchmark()
