"""What the tests of DTrace's usual scripts share: a workload, its frames, and where to run."""
import pytest

READS = "call_chain read 120"
USER_CHAIN = ("call_chain`inner", "call_chain`outer", "call_chain`main")
OWN = "--comm <name>"

on_host = pytest.mark.only("host")
on_oldest_too = pytest.mark.only("host", "5.10")

# For guests before Linux 7, which has it from the start.
WITH_TRACEFS = 'mount -t tracefs none /sys/kernel/tracing; at_exit "umount /sys/kernel/tracing"\n'

# Arguments for ktally: a sleep that is ended 200 ms after its task has left the CPU. A sleep of
# 200 ms would not do, because its timer starts while the task is still running.
ASLEEP_FOR_200_MS = """--comm calls -- sh -c '. "$PRELUDE"
    calls sleep 60000 & await is_in_nanosleep $!; sleep 0.2; kill $!; wait'"""
