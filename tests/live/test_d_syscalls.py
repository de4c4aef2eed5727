"""The syscall scripts that DTrace's users run, each written afresh."""
from harness.dtrace import histograms, named, rows, trace
from harness.scripts import OWN, READS, USER_CHAIN, on_host, on_oldest_too

CALLS = "calls getppid 5000"


@on_oldest_too
def test_top_calls_by_program(machine):
    result = trace(machine, r"""
        #pragma D option quiet
        syscall:::entry { @calls[execname, probefunc] = count(); }
        END {
            trunc(@calls, 10);
            printf("%-20s %-20s %s\n", "APP", "SYSCALL", "COUNT");
            printa("%-20s %-20s %@d\n", @calls);
        }
    """, CALLS, OWN)

    lines = result.stdout.splitlines()
    assert lines[0].startswith("APP ") and len(result.rows()) == 10
    assert lines[10] == f"{result.name:20} {'getppid':20} 5000"


@on_host
def test_calls_by_program(machine):
    result = trace(machine, "syscall:::entry { @num[execname] = count(); }", CALLS)

    assert 5000 < named(result, result.name) < 5100


@on_host
def test_calls_by_name(machine):
    result = trace(machine, "syscall:::entry { @num[probefunc] = count(); }", CALLS)

    assert named(result, "getppid") >= 5000


@on_host
def test_calls_by_process(machine):
    result = trace(machine, "syscall:::entry { @num[pid, execname] = count(); }", CALLS)

    assert 5000 < named(result, result.pid, result.name) < 5100


@on_host
def test_calls_by_process_and_name_with_a_banner(machine):
    result = trace(machine, r"""#!/usr/sbin/dtrace -s
        #pragma D option quiet
        dtrace:::BEGIN { printf("Counting. Ctrl-C ends it.\n"); }
        syscall:::entry { @num[pid, execname, probefunc] = count(); }
        dtrace:::END {
            printf("%6s %-24s %-24s %8s\n", "PID", "CMD", "SYSCALL", "COUNT");
            printa("%6d %-24s %-24s %@8d\n", @num);
        }
    """, CALLS)

    assert result.stdout.startswith("Counting. Ctrl-C ends it.\n   PID CMD ")
    assert f"\n{result.pid:>6} {result.name:24} {'getppid':24}     5000\n" in result.stdout


@on_host
def test_calls_of_a_command(machine):
    result = machine.run("""
        ktally -n 'syscall:::entry /pid == $target/ { @[probefunc] = count(); }' \
            -c 'calls mixed 100'
    """).ok()

    assert (rows(result.stdout)["getppid",], rows(result.stdout)["chdir",]) == (200, 400)


@on_host
def test_calls_in_each_unit_of_time(machine):
    result = trace(machine, r"""
        #pragma D option quiet
        BEGIN { start = timestamp; }
        syscall:::entry { @rate[execname] = count(); @all["all", execname] = count(); }
        END {
            this->ms = (timestamp - start) / 1000000;
            printf("elapsed %d\n", this->ms);
            normalize(@rate, this->ms);
        }
    """, "calls getppid 50000")

    rate = named(result, "all", result.name) // named(result, "elapsed")
    assert named(result, result.name) == rate > 0


@on_oldest_too
def test_average_time_of_writes(machine):
    result = trace(machine, """
        syscall::write:entry { self->start = timestamp; }
        syscall::write:return /self->start/ {
            @time[execname] = avg(timestamp - self->start);
            self->start = 0;
        }
    """, "sh -c 'echo a >/dev/null; echo b >/dev/null'")

    assert 0 < named(result, result.name) < 1e9


@on_oldest_too
def test_sizes_of_reads(machine):
    result = trace(machine, 'syscall::read:return { @["bytes"] = quantize(arg0); }', READS, OWN)

    buckets = histograms(result.stdout)["bytes",]
    assert max(buckets, key=buckets.get) == str(1 << 20)


@on_host
def test_who_reads(machine):
    result = trace(machine, '#pragma D option quiet\n'
                   'syscall::read:entry /execname == "<name>"/ { @[ustack()] = count(); }', READS)

    assert result.under("libc.so.6`read", *USER_CHAIN) > 0.9 * result.stacks().total()


@on_oldest_too
def test_cpu_time_of_each_call_leaves_out_sleep(machine):
    result = trace(machine, """
        lx-syscall:::entry /execname == "<name>"/ { self->start = vtimestamp; }
        lx-syscall:::return /self->start/ {
            @[probefunc] = sum(vtimestamp - self->start);
            self->start = 0;
        }
    """, "calls sleep 200")

    assert 0 < named(result, "clock_nanosleep") < 100e6
