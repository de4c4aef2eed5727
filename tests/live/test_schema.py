"""docs/schema.json. The harness also checks it against every JSON report that a test reads."""
import json

import pytest

from harness.report import SCHEMA, VALIDATOR

KEYS = "stack,ustack,func,caller,line,addr,mod,syscall,context,state,execname,pid,tid,uid,cpu"
RECORD = "ktally -e cpu-clock -o a.ktally -- kernel_spin 50"
COMMANDS = [
    f"ktally -f json -e cpu-clock,off-cpu --top 3 --by {KEYS},cgroup -- kernel_spin 50",
    "ktally -f json -e page-faults -L --by host,stack -- faults --kernel 5",
    "ktally syscalls -f json --by pid --top 3 -- kernel_spin 50",
    "ktally syscalls -f json --syscall read -- kernel_spin 50",
    """ktally -f json -n 'BEGIN { @a[pid, "x", execname] = avg(-3); @b = quantize(5);
                                  @c[stack(), func(0)] = count(); exit(0); }'""",
    "echo 'a;b 3' | ktally report -f json",
    f"{RECORD}; ktally diff a.ktally a.ktally -f json --top 1",
]


def described(schema):
    """Every name that the schema gives a member, anywhere."""
    if isinstance(schema, list):
        return set().union(*map(described, schema))
    if not isinstance(schema, dict):
        return set()
    return set(schema.get("properties", ())) | described(list(schema.values()))


def used(value):
    if isinstance(value, list):
        return set().union(*map(used, value))
    if not isinstance(value, dict):
        return set()
    return set(value) | used([value[name] for name in value if name not in ("key", "losses")])


@pytest.mark.parametrize("command", COMMANDS)
def test_the_schema_describes_every_member_and_notices_damage(host, command):
    VALIDATOR.check_schema(SCHEMA)
    objects = [json.loads(line) for line in host.run(command).ok().stdout.splitlines()]

    assert used(objects) <= described(SCHEMA)
    for whole in objects:
        VALIDATOR.validate(whole)
    first = objects[0]
    for name in first:
        assert not VALIDATOR.is_valid(first | {name: [1]}), name
    assert not VALIDATOR.is_valid(first | {"rows": [first["rows"][0] | {"key": 1}]})


@pytest.mark.parametrize("definition, command", [
    ("list", "list"), ("doctor", "doctor"), ("doctor_module", "doctor vmlinux"),
    ("resolve", "resolve vfs_read+0x10"),
])
def test_the_schema_describes_the_commands_that_write_no_report(host, definition, command):
    schema = SCHEMA["definitions"][definition]
    validator = type(VALIDATOR)(schema | {"definitions": SCHEMA["definitions"]})
    whole = json.loads(host.run(f"ktally {command} -f json").stdout)

    validator.validate(whole)
    assert used(whole) - {"schema"} <= described(schema)
