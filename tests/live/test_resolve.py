"""ktally resolve on another machine's kernel, made up here: what it refuses, and what is exact."""
import json
import re

import pytest

# `work` passes from line 2 to line 3 at offset 0x10. Each function is padded to 0x40 bytes.
SOURCE = """\
void work(void) {
    __asm__ volatile(".fill 16, 1, 0");
    __asm__ volatile(".fill 16, 1, 0"); }
void twin(void) __attribute__((alias("work")));
void next(void) { __asm__ volatile(".fill 16, 1, 0"); }
"""
RESOLVE = "ktally resolve --kallsyms map"
WITH_LINES = f"{RESOLVE} --debuginfo vmlinux"
FRAME = "work+0x10/0x40"
EXACT, STEPPED_BACK = 3, 2


@pytest.fixture(autouse=True)
def kernel(host):
    (host.scratch / "k.c").write_text(SOURCE)
    host.run("""
        cc -g -O2 -fcf-protection=none -falign-functions=64 -c k.c
        ld --build-id -e work -Ttext=0xffffffff81000000 -o vmlinux k.o
        nm -n vmlinux >map
    """).ok()


def lines_of(host, trace):
    (host.scratch / "trace").write_bytes(trace.encode())
    text = host.run(f"{WITH_LINES} <trace").ok().stdout
    return [int(line) for line in re.findall(r"k\.c:(\d+)", text)]


@pytest.mark.parametrize("command", [RESOLVE, WITH_LINES])
@pytest.mark.parametrize("argument, cause", [
    ("nosuchfn+0x10/0x20", "no function nosuchfn"),
    (f"{FRAME} [absent]", "absent has no function work"),
    ("work+0x30/0x20", "is beyond work"),
    ("work+0x50/0x60", "reaches offset 0x50"),
])
def test_an_argument_that_names_no_code_fails_and_the_others_are_answered(
        host, command, argument, cause):
    result = host.run(f"{command} '{argument}' {FRAME}")

    assert result.status == 1 and cause in result.stderr
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["vmlinux`work+0x10"]


def test_each_alias_of_a_function_has_its_address(host):
    result = host.run(f"{RESOLVE} -f json {FRAME} twin+0x10/0x40").ok()

    assert [json.loads(line)["address"] for line in result.stdout.splitlines()] == 2 * [
        "0xffffffff81000010"]


def test_in_text_only_what_nothing_here_describes_is_taken_at_its_word(host):
    (host.scratch / "trace").write_text(
        "nosuchfn+0x10/0x20\nwork+0x50/0x40\nprobe+0x10/0x20 [absent]\nwork+0x40/0x40\n")
    result = host.run(f"{RESOLVE} -f json <trace").ok()

    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(it["function"], it["offset"]) for it in found] == [("probe", 0x10), ("work", 0x40)]
    assert "no function nosuchfn" in result.stderr


@pytest.mark.parametrize("mark", [" (P)", " (PK)", "\xa0(P)", " [vmlinux] (P)"])
def test_a_frame_marked_as_a_saved_pc_is_not_stepped_back(host, mark):
    trace = f" {FRAME}{mark}\n {FRAME} (L)\n {FRAME}\n"

    assert lines_of(host, trace) == [EXACT, STEPPED_BACK, STEPPED_BACK]


def test_a_first_frame_that_repeats_the_pc_is_not_stepped_back(host):
    oops = f"pc : {FRAME}\nsp : 0\nCall trace:\n {FRAME}\n {FRAME}\n"
    dump = f"Call trace:\n {FRAME}\n"

    assert lines_of(host, oops + dump) == [EXACT, EXACT, STEPPED_BACK, STEPPED_BACK]


def test_a_trace_reads_the_same_from_a_web_page_or_a_noisy_serial_line(host):
    assert lines_of(host, f"pc\xa0:\xa0{FRAME}\r\n\0\0 {FRAME}\r") == [EXACT, STEPPED_BACK]

    noisy = b"reset\n\xff\xfe\x80\n" + 100000 * b"\0" + FRAME.encode()
    (host.scratch / "trace").write_bytes(noisy)
    host.run(f"{WITH_LINES} <trace >out").ok()
    assert (host.scratch / "out").read_bytes() == noisy + b"  k.c:2"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("command, text", [
    (f"{RESOLVE} <saved", f"Call trace:\r\n {FRAME}\r\n"),
    ("ktally resolve --kallsyms saved work", "ffffffff81000000 T work\r\n"),
])
def test_utf16_is_refused_with_the_way_to_convert_it(host, command, text, encoding):
    (host.scratch / "saved").write_text(text, encoding)
    result = host.run(command)

    assert (result.status, result.stdout) == (1, "")
    assert "is in UTF-16" in result.stderr and "iconv" in result.stderr


def test_tables_that_were_saved_differently_can_be_joined(host):
    (host.scratch / "map").write_bytes(
        "1000 T one\r1040 T two\n\ufeff1080 T three\r\n10c0\xa0T\xa0four\n1100 T _etext".encode())

    assert host.run(f"{RESOLVE} 1008 1048 1088 10c8").ok().stdout.split() == [
        f"vmlinux`{name}+0x8" for name in ("one", "two", "three", "four")]


@pytest.mark.parametrize("command, cause", [
    ("ktally resolve --kallsyms /dev/zero work", "not text"),
    ("yes | ktally resolve --kallsyms /dev/stdin work", "5000000 lines"),
    (f"head -c 20M /dev/zero | {RESOLVE} >/dev/null", "not text"),
])
def test_what_cannot_be_a_table_or_a_log_is_refused_at_its_limit(host, command, cause):
    result = host.run(command)

    assert result.status == 1 and cause in result.stderr and "Give a" in result.stderr
