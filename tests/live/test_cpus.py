"""Real machines: CPUs that are offline or many, limits on rates, and interrupt work."""
import pytest

from harness.report import functions, total

ONLINE = "/sys/devices/system/cpu/cpu{}/online"


def test_a_softirq_on_an_idle_cpu_is_shown_and_the_idle_loop_is_not(guest, modules):
    report = guest.run("""
        load_module ticker.ko
        ktally -f json -e cpu-clock -F 499 -C 1 -d 2 --by context,execname,mod,syscall
    """).report()

    counts = report.counts("context", "execname", "mod", "syscall")
    ((hottest, count),) = counts.most_common(1)
    assert hottest == ("softirq", "swapper/1", "ticker", "[interrupt]") and count > 10
    assert {context for context, _, module, _ in counts if module == "ticker"} == {"softirq"}
    assert report["idle"] > 0
    assert "idle" not in report.counts("context")


def test_context_tells_the_idle_loop_from_a_task(guest):
    report = guest.profile("-a --idle -e cpu-clock -F 199 --by context,execname -- kernel_spin 300")

    counts = report.counts("context", "execname")
    assert counts["task", "kernel_spin"] > 10
    assert {name[:7] for context, name in counts if context == "idle"} == {"swapper"}


def test_a_tracepoint_in_an_interrupt_is_in_hardirq_context(guest):
    report = guest.profile("-e irq_vectors:local_timer_entry --by context -d 300ms")

    assert set(report.counts("context")) == {"hardirq"}


@pytest.mark.only("6.1")
def test_offline_cpus_are_skipped_and_sampled_again_when_they_return(boot):
    guest = boot(smp="4,maxcpus=8")
    reports = guest.run(f"""
        [ "$(cat /sys/devices/system/cpu/possible)" = 0-7 ]
        echo 0 >{ONLINE.format(1)}
        ktally -f json -e cpu-clock -F 99 --idle --by cpu -d 500ms
        start_ktally -f json -e cpu-clock -F 99 --idle --by cpu -i 1h
        echo 1 >{ONLINE.format(1)}; echo 0 >{ONLINE.format(2)}; echo 1 >{ONLINE.format(2)}
        await grep -q "CPU 2 came online" $ktally_log
        kill -USR1 $ktally; sleep 0.7
        stop_ktally
    """).reports()

    assert set(reports[0].counts("cpu")) == {0, 2, 3}
    assert set(reports[-1].counts("cpu")) == {0, 1, 2, 3}
    assert min(reports[-1].counts("cpu").values()) > 10


@pytest.mark.only("6.1")
def test_every_cpu_is_sampled_again_after_a_suspend(boot):
    # The shared folder does not survive a suspend. Nor would an agent that was reading its port,
    # which is closed for a moment on waking: so the script stays in the foreground.
    result = boot().run("""
        cd /
        start_ktally -e page-faults --comm faulting --by cpu -f folded
        sleep 1
        echo +3 >/sys/class/rtc/rtc0/wakealarm; echo mem >/sys/power/state
        await grep -q "CPU 1 came online" $ktally_log
        taskset -c 1 faults 100
        stop_ktally
    """)

    assert result.folded() == {"1": 100}
    assert "was suspended" in result.stderr


@pytest.mark.only("6.1")
def test_a_machine_with_160_possible_cpus_is_sampled(boot):
    guest = boot(smp="2,maxcpus=160")
    reports = guest.run("""
        [ "$(cat /sys/devices/system/cpu/possible)" = 0-159 ]
        ktally -f json -e cpu-clock -e page-faults -F 99 --idle --by cpu -a -- sleep 0.3
    """).reports()

    assert set(total(reports, "cpu")) == {0, 1}


@pytest.mark.only("6.1")
def test_a_rate_above_the_limit_is_lowered_and_throttling_lowers_coverage(guest):
    limit = ("set_sysctl kernel.perf_cpu_time_max_percent 99; "  # at 0, the rate is read-only
             "set_sysctl kernel.perf_event_max_sample_rate 100")
    lowered = guest.run(f"{limit}; ktally -f json -e cpu-clock --by cpu -- user_spin 500")
    throttled = guest.run(f"{limit}; ktally -f json -e cpu-clock --period 500000 -C 0 --by cpu -- "
                          "taskset -c 0 user_spin 1500")

    assert lowered.report()["frequency"] == 100
    assert "perf_event_max_sample_rate" in lowered.stderr
    report = throttled.report()
    assert report["coverage"] < 0.5
    assert report["coverage"] == pytest.approx(report["weight"] / report["duration_ns"], abs=0.1)
    assert "throttled" in throttled.stderr


def test_a_low_soft_limit_on_descriptors_is_raised_but_not_for_the_command(host):
    result = host.run("ulimit -Sn 12; ktally -o report.json -e cs,faults -- sh -c 'ulimit -Sn'")

    assert result.ok().stdout == "12\n"


@pytest.mark.parametrize("event, leaf", [("sched:sched_switch", "__schedule"),
                                         ("sched:sched_process_exit", "do_exit")])
def test_a_tracepoints_stack_starts_where_it_fired(machine, event, leaf):
    report = machine.profile(f"-e {event} -- calls sleep 20")

    assert {functions(row["key"]["stack"])[0] for row in report.rows} == {leaf}


def test_a_tracepoint_counts_every_occurrence_or_every_nth(host):
    arguments = "-e raw_syscalls:sys_enter --syscall getppid --by syscall"
    every = host.profile(f"{arguments} -- calls getppid 50000")
    nth = host.profile(f"{arguments} --period 100 -- taskset -c 0 calls getppid 50000")

    assert every["samples"] == every["weight"] == 50000
    assert nth["weight"] == 100 * nth["samples"] == pytest.approx(50000, abs=200)


def test_a_kprobe_counts_the_calls_of_a_function(guest):
    report = guest.profile("-e kprobe:__x64_sys_chdir -- calls mixed 50")

    (row,) = report.rows
    assert row["count"] == 200
    assert functions(row["key"]["stack"])[:2] == ["__x64_sys_chdir", "do_syscall_64"]
    assert row["key"]["stack"][0]["offset"] in (0, 4)  # after endbr64, if there is one
