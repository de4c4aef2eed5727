"""A limit that is too low is named as the cause, whichever call runs into it."""
import itertools

import pytest

RUN = "ktally -q -e page-faults -o out.json -- true"
NOT_LOADED = 127


@pytest.mark.parametrize("limit, flag, first, step", [
    ("as", "-v", 6_000_000, 1_000_000), ("nofile", "-n", 4, 1), ("fsize", "-f", 0, 500),
])
def test_every_failure_up_to_a_sufficient_limit_names_it(host, limit, flag, first, step):
    failures = 0
    for value in itertools.count(first, step):
        # Through a pipe, because a file would be subject to the limit.
        *lines, status = host.run(f"""
            {{ prlimit --{limit}={value} {RUN} 2>&1 && echo 0 || echo $?; }} | cat
        """).stdout.splitlines()
        if int(status) == 0:
            break
        if int(status) != NOT_LOADED:
            failures += 1
            assert (status, lines[1]) == ("1", f"  Raise `ulimit {flag}`."), lines
            assert "No such process" not in lines[0] and "Invalid" not in lines[0]
            assert not list(host.scratch.iterdir())
    assert failures


def test_a_debug_file_too_large_to_unpack_is_not_called_damaged(host):
    messages = host.run("""
        objcopy --compress-debug-sections "$(command -v ktally)" packed
        ktally -q -e page-faults --period 1 --by ustack --depth 1 -o p.ktally -- ./packed --help
        for kb in $(seq 6000 250 16000); do
            prlimit --core=0 --as="$kb"000 ktally report p.ktally -L >/dev/null || :
        done
    """).ok().stderr

    assert "damaged" not in messages and "; raise `ulimit -v`" in messages


@pytest.mark.parametrize("output", ["-o out.json", "-f json >out.json"])
def test_report_explains_a_file_that_is_too_large(host, output):
    result = host.run(f"""
        echo 'main;read 3' >in
        {{ prlimit --fsize=10 default_signals ktally report in {output} || echo $?; }} 2>&1 | cat
    """)

    assert result.stdout.endswith("File too large\n  Raise `ulimit -f`.\n1\n")


def test_a_limit_on_processes_is_named(host):
    result = host.run("""
        cp "$(command -v ktally)" ktally; chmod 755 .
        setpriv --reuid 65534 prlimit --nproc=1 ./ktally -- /bin/true
    """)

    assert result.status == 1 and "`ulimit -u`" in result.stderr


@pytest.mark.parametrize("call, cause", [
    ("BPF_PROG_LOAD", "too complex for this kernel's BPF verifier"),
    ('map_name="tables"', "lower --max-stacks"),
])
def test_a_program_that_is_too_complex_is_told_from_a_table_that_is_too_large(host, call, cause):
    result = host.run(f"""
        trace_bpf {RUN}
        number=$(grep -n '{call}' calls | cut -d: -f1 | tail -1)
        trace_bpf -e inject=bpf:error=E2BIG:when=$number+ {RUN}
    """)

    assert result.status == 1 and cause in result.stderr
