"""--fail-if: statuses that a script can branch on."""
import pytest

from harness.report import parse_json

FAULTS = "ktally -q -e page-faults --comm faulting -f json"
# 300 faults inside read(2), and 100 in user mode.
WORK = "-- sh -c 'faults --kernel 300; faults 100'"
FOLDED = """\
entry;vfs_read;ext4`ext4_read;copy 50
entry;vfs_write.cold 30
[user] 20
"""


def statuses(machine, command, conditions):
    lines = (f"{command.replace('CONDITION', repr(condition))} >/dev/null && echo 0 || echo $?"
             for condition in conditions)
    return dict(zip(conditions, map(int, machine.run("\n".join(lines)).ok().stdout.split())))


def test_each_subject_is_judged_exactly_without_its_key(host):
    wanted = {
        "kernel>74.9%": 3, "kernel>75%": 0, "kernel>=75%": 3, "user<25%": 0, "user <= 100": 3,
        "samples<401": 3, "samples<400": 0, "lost>0": 0, "lost<1%": 3,
        "func:vfs_read>74%": 3, "func:vfs_read>300": 0, "func:vmlinux`vfs_read>299": 3,
        "func:vfs_write>0": 0, "mod:vmlinux>=75%": 3, "mod:vmlinux>75%": 0,
        "syscall:read>74%": 3, "syscall:read>75%": 0, "syscall:write>0": 0,
    }
    host.run(f"{FAULTS} --by syscall,stack -f ktally -o all.ktally {WORK}").ok()

    assert statuses(host, "ktally report all.ktally --by host --fail-if CONDITION",
                    wanted) == wanted
    for condition, status in wanted.items():
        assert host.run(f"{FAULTS} --by uid --fail-if '{condition}' {WORK}").status == status


@pytest.mark.parametrize("keys", ["--by uid", "--by stack --depth 1"])
def test_the_report_is_written_and_is_the_same_as_without_conditions(machine, keys):
    plain = machine.run(f"{FAULTS} {keys} -- faults --kernel 300").report()
    result = machine.run(f"{FAULTS} {keys} --fail-if 'func:vfs_read>99%' "
                         "--fail-if 'syscall:read>99%' -- faults --kernel 300")

    assert result.status == 3 and result.stderr.count("holds: it is 100.00%") == 2
    assert parse_json(result.stdout)[0].rows == plain.rows


def test_stacks_that_were_shortened_settle_only_what_they_show(host):
    wanted = {"func:vfs_read>10%": 1, "func:vfs_read<10%": 1, "mod:vmlinux>74%": 3,
              "func:vfs_read>75%": 0}
    host.run(f"{FAULTS} --depth 1 -f ktally -o short.ktally {WORK}").ok()

    assert statuses(host, "ktally report short.ktally --fail-if CONDITION", wanted) == wanted


def test_functions_are_judged_within_the_chosen_system_calls(host):
    command = ("ktally syscalls --syscall {} --depth 2 --fail-if 'func:vfs_read>20' -- "
               "dd if=/dev/zero of=/dev/null bs=256k count=30000 status=none")

    assert host.run(command.format("read")).status == 3
    assert "holds" not in host.run(command.format("write")).stderr


def test_time_off_the_cpu_is_shared_out_by_time(host):
    wanted = {"func:schedule>10%": 3, "syscall:clock_nanosleep>10%": 3, "func:pipe_read>0": 0}

    assert statuses(host, "ktally -e off-cpu --by uid --fail-if CONDITION -- sleep 0.3",
                    wanted) == wanted


def test_syscalls_judges_calls_by_number_and_code_by_samples(host):
    wanted = {"syscall:getppid>=5000": 3, "syscall:getppid>5000": 0, "syscall:getppid>90%": 3,
              "samples<5000": 0, "lost>0": 0}
    assert statuses(host, "ktally syscalls --fail-if CONDITION -- calls getppid 5000",
                    wanted) == wanted

    result = host.run("ktally syscalls -f json --fail-if 'func:vfs_read>50%' -- kernel_spin 200")
    assert result.status == 3 and "read" in parse_json(result.stdout)[0].counts("syscall")


def test_folded_stacks_are_judged_as_far_as_they_tell(host):
    (host.scratch / "in.folded").write_text(FOLDED)
    wanted = {"func:vfs_read>49%": 3, "func:vfs_read>50%": 0, "func:vfs_write>=30%": 3,
              "func:vfs>0": 0, "mod:ext4>49%": 3, "func:xfs`ext4_read>0": 0,
              "kernel>50%": 1, "syscall:read>50%": 1, "func:vfs_read<0.5%": 1}

    assert statuses(host, "ktally report in.folded --fail-if CONDITION", wanted) == wanted


def test_one_interval_is_enough_but_a_sum_is_judged_as_one(host):
    condition = "--fail-if 'kernel>90%'"
    live = host.run(f"""
        start_ktally -e page-faults --comm kt$$ --by uid -i 1h -o - -o run.ktally -f ktally \\
            {condition} >stream
        faults --name kt$$ --kernel 100
        kill -USR1 $ktally
        await test -s stream
        sleep 0.1
        faults --name kt$$ 900
        stop_ktally
    """)
    replay = host.run(f"ktally report run.ktally {condition}")

    for result in (live, replay):
        assert result.status == 3 and "held for page-faults in 1 of 2 intervals" in result.stderr
    assert host.run(f"ktally report run.ktally --sum {condition}").status == 0


def test_a_brief_last_interval_is_not_judged_alone(host):
    result = host.run("""
        start_ktally -e page-faults --comm kt$$ --by uid -i 1h --fail-if 'samples<100' >reports
        faults --name kt$$ 100
        sleep 2
        kill -USR1 $ktally
        await test -s reports
        stop_ktally
    """)

    assert result.status == 0


@pytest.mark.parametrize("script, reason", [
    ("ktally --comm nobody$$ -d 10ms --fail-if 'kernel>50%'", "too few samples"),
    ("ktally -e cpu-clock -F 99 --fail-if 'func:vfs_write>0.1%' -- user_spin 50", "too few"),
    (f"{FAULTS} --by uid -f ktally {WORK} | ktally report --fail-if 'func:vfs_read>1%'", "stack"),
    (f"{FAULTS} -f ktally {WORK} | ktally report --fail-if 'syscall:read>1%'", "--by"),
    ("ktally -e page-faults --by execname --max-stacks 1 --fail-if 'func:vfs_write>0' "
     "-- faults --names 20000 20000", "lost"),
])
def test_what_cannot_be_judged_does_not_pass(host, script, reason):
    result = host.run(script)

    (line,) = (line for line in result.stderr.splitlines() if "cannot be judged" in line)
    assert result.status == 1 and reason in line


def test_a_name_that_does_not_exist_gets_a_warning_and_an_idle_one_does_not(host):
    names = ("func:vfs_raed", "mod:no_such_driver", "syscall:futx", "func:vfs_write")
    options = " ".join(f"--fail-if '{name}>0'" for name in names)
    result = host.run(f"{FAULTS} {options} -- faults 100").ok()

    call, function, module = result.stderr.splitlines()
    assert "'futex'" in call and "'vfs_read'" in function and "'no_such_driver'" in module


def test_the_status_of_a_command_that_failed_comes_first(host):
    result = host.run("ktally -e page-faults --fail-if 'samples>0' -- sh -c 'exit 7'")

    assert result.status == 7 and "holds" in result.stderr


@pytest.mark.parametrize("condition", [
    "kernel", "kernal>5%", "kernel>", "kernel>.%", "kernel>101%", "kernel>-1", "kernel>0.5",
    "kernel>1e3", "samples<5%", "func:>1", "func>1", ">1", "lost=0", "",
])
def test_a_malformed_condition_is_bad_usage(host, condition):
    result = host.run(f"ktally --fail-if '{condition}' -- echo ran")

    assert (result.status, result.stdout) == (2, "") and "--fail-if" in result.stderr
