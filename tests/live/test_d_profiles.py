"""The profile scripts that DTrace's users run, each written afresh, with shorter times.

Those that cover the whole system are judged on the test's own workload. Where a script keeps only
its top rows, --comm keeps the machine's other work out of them.
"""
import re
import time

import pytest

from harness.dtrace import HEADING, histograms, named, stacks, trace
from harness.scripts import OWN, READS, USER_CHAIN, on_host, on_oldest_too

SPINS = "call_chain spin 120"
READS_ON, SPINS_ON = "call_chain read 60000", "call_chain spin 60000"
READ = "vmlinux`vfs_read"


def assert_ascending(counts, length=None):
    assert list(counts) == sorted(counts) and counts
    assert length is None or len(counts) <= length


def printed_counts(text):
    return [int(count) for count in re.findall(r"^ +(\d+)$", text, re.M)]


# Flame graphs

@on_oldest_too
def test_kernel_stacks_to_a_file_for_a_flame_graph(machine):
    result = trace(machine, "profile-997 /arg0/ { @[stack()] = count(); } tick-500ms { exit(0); }",
                   READS_ON, "-x stackframes=100 -o out.kern_stacks", ends_itself=True)

    text = machine.read("out.kern_stacks")
    assert result.stdout == ""
    assert re.match(rf"{HEADING} +\d+ +\d+ +:tick-500ms \n\n\n {{14}}\S", text)
    assert sum(count for stack, count in stacks(text).items() if READ in stack) > 10
    assert () not in stacks(text)


@on_host
@pytest.mark.parametrize("probe, predicate", [
    ("profile-97", "pid == <pid> && arg1"),
    ("profile-97", "pid == <pid>"),
    ("profile-99", 'execname == "<name>" && arg1'),
])
def test_user_stacks_for_a_flame_graph(machine, probe, predicate):
    result = trace(machine, f"{probe} /{predicate}/ {{ @[ustack()] = count(); }}"
                   "tick-400ms { exit(0); }", SPINS_ON, "-x ustackframes=100", ends_itself=True)

    assert result.under(*USER_CHAIN) > result.stacks().total() / 2


# Profiles

@on_host
def test_processes_on_cpu(machine):
    result = trace(machine, "profile-997hz { @[pid, execname] = count(); }", READS)

    assert 60 < named(result, result.pid, result.name) < 400


@on_host
def test_processes_in_user_mode(machine):
    program = "profile-997hz /arg1/ { @[pid, execname] = count(); }"
    spins, reads = (trace(machine, program, workload) for workload in (SPINS, READS))

    assert named(spins, spins.pid, spins.name) > 2 * named(reads, reads.pid, reads.name)


@on_oldest_too
def test_user_functions_by_program(machine):
    result = trace(machine, "profile-997hz /arg1/ { @[execname, ufunc(arg1)] = count(); }",
                   "call_chain spin 500")

    assert named(result, result.name, "call_chain`spin") > 30


@on_host
def test_kernel_functions(machine):
    result = trace(machine, "profile-997hz /arg0/ { @[func(arg0)] = count(); }", READS, OWN)

    assert re.fullmatch(r"vmlinux`\w*(zero|clear|stos)\w*", list(result.rows())[-1][0])


@on_host
def test_top_five_kernel_stacks(machine):
    result = trace(machine, "profile-997hz { @[stack()] = count(); } END { trunc(@, 5); }",
                   READS, OWN)

    assert_ascending(printed_counts(result.stdout), 5)
    assert result.under(READ) > 30


@on_host
def test_top_five_user_stacks(machine):
    result = trace(machine, "profile-997hz { @[ustack()] = count(); } END { trunc(@, 5); }",
                   SPINS, OWN)

    assert_ascending(printed_counts(result.stdout), 5)
    assert result.under(*USER_CHAIN) > 30


@on_host
def test_five_kernel_frames(machine):
    result = trace(machine, "profile-997 /arg0/ { @[stack(5)] = count(); }", READS)

    assert max(map(len, result.stacks())) == 5
    assert result.under(READ) > 30


@on_host
def test_kernel_modules(machine):
    result = trace(machine, "profile-997 /arg0/ { @[mod(arg0)] = count(); }", READS)

    assert named(result, "vmlinux") > 30


@on_host
def test_user_stacks_by_program(machine):
    result = trace(machine, "profile-997 /arg1/ { @[execname, ustack()] = count(); }", SPINS)

    assert re.search(rf"^  {result.name:50}\n {{14}}call_chain`spin", result.stdout, re.M)
    assert result.under(*USER_CHAIN) > 30


@on_host
def test_five_user_frames_of_one_process(machine):
    result = trace(machine, "profile-997 /arg1 && pid == <pid>/ { @[ustack(5)] = count(); }", SPINS)

    assert max(map(len, result.stacks())) == 5
    assert result.under(*USER_CHAIN) > 30


@on_host
def test_libraries_of_one_process(machine):
    result = trace(machine, "profile-997 /arg1 && pid == <pid>/ { @[umod(arg1)] = count(); }",
                   SPINS)

    assert list(result.rows())[-1] == ("call_chain",)


@on_host
def test_cpus_of_one_process(machine):
    result = trace(machine, "profile-997 /pid == <pid>/ { @[cpu] = count(); }",
                   f"taskset 1 {SPINS}")

    assert list(result.rows())[-1] == ("0",) and named(result, "0") > 60


@on_host
def test_top_kernel_stacks_without_the_idle_thread(machine):
    result = trace(machine, """
        profile-997hz /arg0 && curthread->t_pri != -1/ { @[stack()] = count(); }
        tick-400ms { trunc(@, 10); printa(@); exit(0); }
    """, READS_ON, ends_itself=True)

    assert_ascending(printed_counts(result.stdout), 10)
    assert result.under(READ) > 0 and result.under("vmlinux`do_idle") == 0


@on_oldest_too
def test_top_callers_and_functions(machine):
    result = trace(machine, r"""
        #pragma D option quiet
        profile-997hz /arg0 && curthread->t_pri != -1/ { @[func(caller), func(arg0)] = count(); }
        tick-500ms {
            trunc(@, 20);
            printf("%-40s %-40s %s\n", "CALLER", "FUNCTION", "COUNT");
            printa("%-40a %-40a %@d\n", @);
            exit(0);
        }
    """, READS_ON, OWN, ends_itself=True)

    assert result.stdout.startswith(f"{'CALLER':40} {'FUNCTION':40} COUNT\n")
    assert_ascending(list(result.rows().values()), 20)
    assert re.fullmatch(r"vmlinux`(vfs_read|read_zero|\w*clear_user)", list(result.rows())[-1][0])


@on_host
def test_kernel_stacks_under_a_title(machine):
    result = trace(machine, 'profile:::profile-1001 { @["on CPU", stack()] = count(); }', READS)

    assert result.stdout.count(f"  {'on CPU':50}\n") == len(printed_counts(result.stdout))
    assert result.under(READ) > 30


@on_host
def test_user_stacks_of_a_program_named_in_an_argument(machine):
    result = trace(machine, 'profile:::profile-1001 /execname == $$1/ '
                   '{ @["on CPU", ustack()] = count(); }', SPINS, "<name>")

    assert result.under(*USER_CHAIN) > result.stacks().total() / 2


@on_oldest_too
def test_threads_of_each_process_in_each_period(machine):
    result = trace(machine, r"""
        #pragma D option quiet
        profile:::profile-101 /pid != 0/ { @threads[pid, execname] = lquantize(tid, 0, 128, 1); }
        tick-100ms {
            printf("%Y,\n", walltimestamp);
            printa("PID %d CMD %s%@d", @threads);
            trunc(@threads);
        }
    """, "call_chain spin 450")

    dates = re.findall(r"^(\d{4} \w{3} [ \d]\d \d\d:\d\d:\d\d),$", result.stdout, re.M)
    assert len(dates) >= 3
    assert abs(time.mktime(time.strptime(dates[0], "%Y %b %d %H:%M:%S")) - time.time()) < 86400
    periods = [histograms(text).get(("PID", result.pid, "CMD", result.name), {})
               for text in result.stdout.split(",\n")]
    bucket = result.pid if int(result.pid) < 128 else ">= 128"
    assert 15 < sum(period.get(bucket, 0) for period in periods) < 100


@on_host
def test_hot_kernel_addresses(machine):
    result = trace(machine, r"""
        #pragma D option quiet
        profile:::profile-1001hz /arg0/ { @pc[arg0] = count(); }
        dtrace:::END { printa("%-60a %@d\n", @pc); }
    """, READS, OWN)

    assert re.fullmatch(r"vmlinux`\w*(zero|clear|stos)\w*(\+0x\w+)?", list(result.rows())[-1][0])


@on_host
def test_hot_user_addresses(machine):
    result = trace(machine, r"""
        #pragma D option quiet
        profile:::profile-1001hz /pid == $target/ { @pc[arg1] = count(); }
        dtrace:::END { printa("OUT: %A %@d\n", @pc); }
    """, SPINS)

    assert re.fullmatch(r"call_chain`spin\+0x\w+", list(result.rows())[-1][1])


@on_host
@pytest.mark.parametrize("periods", ["", "3"])
def test_cpus_of_each_process_for_an_optional_time(machine, periods):
    result = trace(machine, r"""
        #pragma D option quiet
        #pragma D option defaultargs
        inline int MOST_CPUS = 1024;
        dtrace:::BEGIN { $1 ? 0 : 1; printf("%s\n", $1 ? "Timed" : "Until Ctrl-C"); elapsed = 0; }
        profile:::profile-1000hz /pid/ { @on[pid, execname] = lquantize(cpu, 0, MOST_CPUS, 1); }
        profile:::tick-100ms { elapsed++; }
        profile:::tick-100ms /elapsed == $1/ { exit(0); }
        dtrace:::END { printa("PID %d CMD %s%@d\n", @on); }
    """, f"taskset 1 {SPINS_ON if periods else SPINS}", periods)

    assert result.stdout.startswith("Timed\n" if periods else "Until Ctrl-C\n")
    assert set(histograms(result.stdout)["PID", result.pid, "CMD", "call_chain"]) == {"0"}


@on_host
def test_samples_of_a_process_named_in_an_argument(machine):
    result = trace(machine, r"""
        #pragma D option quiet
        profile-97 /pid == $1/ { @proc[pid, execname] = count(); }
        END {
            printf("%-8s %-40s %s\n", "PID", "CMD", "COUNT");
            printa("%-8d %-40s %@d\n", @proc);
        }
    """, SPINS, "<pid>")

    assert result.stdout.startswith(f"{'PID':8} {'CMD':40} COUNT\n{result.pid:8} ")
    assert {key[0] for key in result.rows()} == {result.pid}
    assert 3 < named(result, result.pid, result.name) < 40


@on_host
def test_where_in_each_ten_milliseconds_a_process_runs(machine):
    result = trace(machine, """
        profile-5000 /pid == $1/ { @ms = lquantize((timestamp / 1000000) % 10, 0, 10, 1); }
        tick-100ms /i++ >= 3/ { exit(0); }
    """, SPINS_ON, "<pid>", ends_itself=True)

    buckets = histograms(result.stdout)[()]
    assert set(buckets) <= set("0123456789") and len(buckets) >= 5


@on_host
def test_callers_at_a_tick(machine):
    result = trace(machine, r"""
        profile:::tick-997 { @callers[caller] = count(); }
        END { printa("%@8u %a\n", @callers); }
    """, f"taskset 1 {READS}", "-q")

    assert re.search(r"^ +\d\d+ vmlinux`(vfs_read|read_zero|ksys_read)\+0x", result.stdout, re.M)


@on_host
def test_kernel_functions_beside_a_total_for_user_mode(machine):
    result = trace(machine, r"""
        #pragma D option quiet
        #pragma D option aggsize=64m
        profile-997 /arg0/ { @kernel[func(arg0)] = count(); }
        profile-997 /arg1/ { @user = count(); }
        tick-400ms { printa("%a %@d\n", @kernel); printa("user %@d\n", @user); exit(0); }
    """, SPINS_ON, ends_itself=True)

    *kernel, user = result.rows()
    assert user == ("user",) and named(result, "user") > 20
    assert kernel and "`" in kernel[-1][0]


@on_host
def test_user_and_kernel_stacks_of_a_target(machine):
    result = trace(machine, """
        profile-1001 /pid == $target/ {
            @user[ustack(100)] = count();
            @kernel[stack(100)] = count();
        }
        tick-100ms { ticks++; }
        tick-100ms /ticks == 4/ { exit(0); }
        END { printa(@user); printa(@kernel); }
    """, READS_ON)

    assert result.under(*USER_CHAIN) > 20 and result.under(READ) > 20
    assert result.stdout.rindex("call_chain`") < result.stdout.index("vmlinux`")


@on_host
def test_kernel_stacks_are_empty_in_user_mode(machine):
    result = trace(machine, "profile:::profile-99 { @[stack()] = count(); }", SPINS)

    assert result.stacks()[()] > 3
