"""The SVG, read by an XML parser; and what a page's file may quote."""
import pytest

from harness.capture import capture
from harness.pages import STACKS, frames_of


def picture(host, command):
    (host.scratch / "stacks").write_text(STACKS)
    host.run(f"ktally {command} -o p.svg").ok()
    assert "<script" not in host.read("p.svg")
    return frames_of(host.scratch / "p.svg")


def redness(rectangle):
    red, _, blue = bytes.fromhex(rectangle["fill"][1:])
    return red - blue


def test_the_picture_is_to_scale(host):
    frames = picture(host, "report stacks")
    (whole,), (write,) = frames["all (200 samples, 100.0%)"], frames["write (50 samples, 25.0%)"]
    (lock,) = frames["lock (20 samples, 10.0%)"]
    assert float(write["width"]) == pytest.approx(float(whole["width"]) / 4, abs=1)
    assert float(lock["x"]) == pytest.approx(float(write["x"]) + 0.15 * float(whole["width"]),
                                             abs=1)
    assert int(lock["y"]) < int(write["y"]) < int(whole["y"])

    assert "copy (110 samples, 55.0%)" in picture(host, "report stacks --reverse")
    assert "[other] (120 samples, 60.0%)" in picture(host, "report stacks --top 1")


def test_a_difference_has_both_widths_and_the_colours_of_its_changes(host):
    (host.scratch / "new").write_text(STACKS.replace("irq;tick 40", "main;write;lock 140"))
    frames = picture(host, "diff stacks new --normalize none")
    new, old = frames["lock (20.0 → 160.0, +140.0, +700%)"]
    whole = float(frames["all (200.0 → 300.0, +100.0, +50%)"][0]["width"])
    assert [float(box["width"]) for box in (new, old)] == pytest.approx(
        [whole * 160 / 300, whole * 20 / 200], abs=1)
    (gone,) = frames["tick (40.0 → 0.0, -40.0, gone)"]
    same = frames["read (100.0 → 100.0, +0.0, +0%)"][0]
    assert redness(new) > 100 and redness(gone) < -50 and abs(redness(same)) < 15
    assert "changes in samples in all" in host.read("p.svg")
    assert "copy (55.0 → 36.7, -18.3, -33%)" in picture(host, "diff stacks new --reverse")


def test_the_picture_has_units_and_explains_its_colours_and_cuts(host):
    rows = {"[cut];read|write|sleeping": 3, "[cut];read||running": 1}
    (host.scratch / "run").write_bytes(capture("stack,wstack,state", [{"cpu-clock": rows}]))
    frames = picture(host, "report run")
    on, off = frames["read (4 samples, 4.00 ms, 100.0%)"]
    assert float(off["height"]) == pytest.approx(0.75 * float(on["height"]), abs=0.1)
    (waker,) = frames["write (3 samples, 3.00 ms, 75.0%)"]
    assert len({box["fill"] for box in (on, off, waker)}) == 3
    for words in (">kernel, off CPU<", ">waker<", "[cut]: Frames are missing"):
        assert words in host.read("p.svg")


def test_another_users_program_cannot_quote_a_file_that_is_not_theirs(host):
    (host.scratch / "private").write_text("a secret\n" * 100)
    (host.scratch / "spin.c").write_text(
        f'#line 1 "{host.scratch}/private"\n'
        "int main(void) { for (volatile int i = 0; i < 50000000; i++); }\n")
    host.run("""cc -g -o spin spin.c
        ktally -e cpu-clock -L --by ustack -o own.html -- ./spin
        chown 65534 spin
        ktally -e cpu-clock -L --by ustack -o other.html -- ./spin""").ok()
    assert "a secret" in host.read("own.html")
    assert "private:1" in host.read("other.html") and "a secret" not in host.read("other.html")
