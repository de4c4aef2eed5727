"""D's string functions agree with Python's, and its arrays with a dict."""
import json
import posixpath
import random
import re

import pytest

from harness.dtrace import at_begin, quietly, rows
from harness.scripts import on_oldest_too

SEED = 20270102
EVERYWHERE = pytest.mark.only("host", "5.10", "6.1", "6.12", "7", "arm64", "riscv64")


def substring(text, start, length):
    start += len(text) if start < 0 else 0
    end = len(text) + length if length < 0 else start + length
    return text[max(start, 0):max(end, 0)]


def basename(path):
    return posixpath.basename(path.rstrip("/")) or ("/" if path else ".")


def dirname(path):
    folder = posixpath.dirname(path.rstrip("/") or path)
    return folder.rstrip("/") or ("/" if folder else ".")


def tail(text, start):
    return text[start:] if start >= 0 else ""


def cases(a, b, m, n, size):
    """Each expression in a, b, m and n, with its value."""
    tokens = [word for word in re.split("[/.]", a) if word] + ["", ""]
    return {
        "lltostr(strlen(a))": len(a),
        "strjoin(a, b)": (a + b)[:size],
        "substr(a, m, n)": substring(a, m, n),
        "substr(a, m)": a[m:],
        "lltostr(index(a, b))": a.find(b),
        "lltostr(index(a, b, m))": a.find(b, min(max(m, 0), len(a))),
        "lltostr(rindex(a, b))": a.rfind(b),
        "strstr(a, b)": tail(a, a.find(b)),
        "strchr(a, '/')": tail(a, a.find("/")),
        "strrchr(a, '.')": tail(a, a.rfind(".")),
        "basename(a)": basename(a),
        "dirname(a)": dirname(a),
        "cleanpath(a)": a and re.sub("^//", "/", posixpath.normpath(a)),
        "toupper(a)": a.upper(),
        "tolower(a)": a.lower(),
        'strtok(a, "/.")': tokens[0],
        'strtok(NULL, "/.")': tokens[1],
        "lltostr(m * 1234567890123)": str(m * 1234567890123)[:size],
        "lltostr((a < b) + 2 * (a == b))": (a < b) + 2 * (a == b),
    }


def random_text(rng, longest):
    length = rng.choice([0, 1, 7, 8, 9, longest - 1, longest, rng.randrange(longest)])
    return "".join(rng.choices("//..aZz@[", k=length))


@EVERYWHERE
def test_the_string_functions_agree_with_python(machine):
    rng = random.Random(f"{SEED} {machine.name}")

    for size in [24] if machine.is_guest else [24, 256, 1023, *[16, 31] * 15]:
        clauses, expected = [], []
        for _ in range(4):
            a, b = random_text(rng, size), random_text(rng, size)[:rng.choice([1, 2, size])]
            m, n = rng.randint(-size, size + 1), rng.randint(-size, size)
            values = cases(a, b, m, n, size)
            prints = "".join(rf'printf("%s\n", {text});' for text in values)
            # strjoin() makes them strings that are copied, into room that has held others.
            clauses.append(f'BEGIN {{ a = strjoin("{a}", ""); b = "{b}"; m = {m}; n = {n};'
                           f"{prints} }}")
            expected += [(text, a, b, m, n, str(value)) for text, value in values.items()]
        lines = quietly(machine, "".join(clauses) + "BEGIN { exit(0); }",
                        f"-x strsize={size}").split("\n")

        assert [(*case[:-1], line) for case, line in zip(expected, lines)] == expected


@on_oldest_too
@pytest.mark.parametrize("variable", ["s", "self->s", "this->s", "a[pid]", 'self->a["k", 2]'])
def test_a_string_is_copied_into_any_variable(machine, variable):
    text = at_begin(machine, f"""
        printf("<%s>", other = substr(execname, 9)); {variable} = strjoin(execname, " and more");
        other = {variable}; {variable} = substr({variable}, 1, 2);
        printf("<%s><%s>", {variable}, other); {variable} = NULL;
        printf("<%s>%d", {variable}, {variable} == "")""")

    assert text == "<><ta><ktally and more><>1\n"


@EVERYWHERE
def test_an_array_agrees_with_a_dict(machine):
    rng, held, statements, expected = random.Random(SEED), {}, [], []
    for _ in range(60):
        key, sign = (rng.choice(["ktally", "", "b"]), rng.randint(0, 2)), rng.choice("=+-|")
        value, old = rng.randint(0, 3), held.get(key, 0)
        held[key] = {"=": value, "+": old + value, "-": old - value, "|": old | value}[sign]
        name = "execname" if key[0] == "ktally" and rng.random() < 0.5 else f'"{key[0]}"'
        statements.append(f'printf("%d ", a[{name}, {key[1]}] {sign.strip("=")}= {value})')
        expected.append(str(held[key]))

    assert at_begin(machine, ";".join(statements)).split() == expected


def test_no_increment_is_lost_and_each_thread_has_its_own_elements(host):
    text = quietly(host, """
        syscall::getppid:entry /pid == $target/ { all[execname]++; @ = max(++self->own[1]); }
        END { printf("%d", all["calls"]); }""", "-c 'calls mixed 20000'")

    assert text.split() == ["40000", "20000"]


@on_oldest_too
def test_a_full_array_raises_error_and_zero_makes_room(machine):
    result = machine.run("""ktally -x dynvarsize=160 -c 'calls getppid 30' -qn '
        syscall::getppid:entry /pid == $target/ { n++; kept[n] = n; @["stored"] = count(); }
        syscall::getppid:entry /pid == $target && n == 20/ { kept[1] = kept[2] = 0; }
        ERROR { @["refused"] = count(); }'""").ok()

    assert rows(result.stdout) == {("stored",): 12, ("refused",): 18}
    assert "18 errors: no room for another element" in result.stderr


@on_oldest_too
def test_copyin_reads_scalars_and_the_kernels_structures_within_its_bounds(machine):
    result = machine.run(r"""ktally -c 'calls sleep 1250' -qn '
        syscall::*nanosleep:entry /pid == $target/ {
            this->from = probefunc == "nanosleep" ? arg0 : arg2;
            this->time = (struct __kernel_timespec *)copyin(this->from, 16); }
        syscall::*nanosleep:entry /pid == $target/ {
            printf("%d %d %d\n", this->time->tv_sec, ((long *)this->time)[1], *(char *)this->time);
            trace(((long *)this->time)[2]); }
        ERROR { exit(0); }'""").ok()

    assert result.stdout == "1 250000000 1\n\n" and "1 error: invalid address" in result.stderr


def test_a_string_from_a_process_stays_text_in_every_format(host):
    name = "a\033[2J\tb\nc"
    result = host.run(r"""ktally -o - -o a.json -o a.ktally -qn '
        syscall::chdir:entry /pid == $target/ { printf("%s|", copyinstr(arg0));
            @[copyinstr(arg0)] = count(); @lines[substr(copyinstr(arg0), 5)] = count(); }' \
        -- sh -c 'cd -P "$1" 2>/dev/null' - "/$(printf 'a\033[2J\tb\nc')" """).ok()

    assert "\033" not in result.stdout and result.stdout.startswith("/a\\x1b[2J\tb\nc|")
    assert " 0: 2f 61 1b" in result.stdout and "  J\tb\nc " in result.stdout
    saved = host.run("ktally report a.ktally -f json").ok().stdout
    for text in (host.read("a.json"), saved):
        assert json.loads(text.splitlines()[0])["rows"][0]["key"] == {"copyinstr(arg0)": f"/{name}"}


def test_a_tasks_name_stays_on_its_line_when_it_comes_from_a_variable(host):
    result = host.run(r"""ktally -qn '
        syscall::chdir:entry /pid == $target/ { self->name = execname;
            printf("%s %s %s ", execname, self->name, pid ? execname : ""); trace(self->name); }' \
        -- sh -c 'printf "a\nb" >/proc/self/comm; cd -P /' """).ok()

    assert result.stdout.split() == ["a\\x0ab"] * 4


def test_keys_that_differ_by_a_few_high_bits_stay_apart(host):
    """With one round of the table's hash, each pair is the same."""
    text = quietly(host, """BEGIN {
        a["/tmp/aab/aaqc/a2"] = 1; a["/tmp/aah/aaaa/ap"] = 2;
        b[0ul, 0ul] = 3; b[1ul << 63, 1ul << 63 | 1ul << 34] = 4;
        @[strjoin("/tmp/aab/", "aaqc/a2")] = sum(5); @[strjoin("/tmp/aah/", "aaaa/ap")] = sum(6);
        printf("%d %d ", a["/tmp/aab/aaqc/a2"], b[0ul, 0ul]); printa("%@d ", @); exit(0); }""")

    assert text.split() == ["1", "3", "5", "6"]


def test_a_copy_lasts_only_for_its_firing(host):
    result = host.run("""ktally -qn '
        syscall::chdir:entry /pid == $target/ {
            self->p = (char *)copyin(arg0, 1); trace(*self->p); }
        syscall::chdir:return /pid == $target/ { trace(*self->p); }' -- sh -c 'cd /usr'""").ok()

    assert len(result.stdout.split()) == 1 and "1 error: invalid address" in result.stderr


def test_a_variable_takes_the_sign_of_its_first_value(host):
    text = quietly(host, 'BEGIN { x = 1u; x -= 2; printf("%d", x > 0); exit(0); }')

    assert text.split() == ["1"]
