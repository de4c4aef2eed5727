"""Grouping, hiding frames, folding recursion and turning bottom-up: in reports, and on the page."""
import json
import random
import re
from collections import Counter

import pytest
from selenium.webdriver.common.keys import Keys

from harness.capture import capture
from harness.pages import frames_of

pytestmark = pytest.mark.only("host")
RUN = "ktally report run -o p.html"
# Walks the page's own tree, where reading each frame by mouse would take minutes.
PAGE_AS_FOLDED = """
    const { tree } = new Scene(new Recording(data), readView(process.argv[2]).view), found = {};
    for (const waiting = [[tree.root, []]]; waiting.length;) {
        const [node, path] = waiting.pop(), children = tree.children(node);
        const rest = children.reduce((sum, one) => sum - one.total[0].value, node.total[0].value);
        if (rest)
            found[path.join(";")] = rest;
        waiting.push(...children.map(child => [child, [...path, child.label.name +
            (child.label.detail === "inlined" ? "_[i]" : "")]]));
    }
    console.log(JSON.stringify(found));"""


def simplified(machine, stacks, options):
    (machine.scratch / "stacks").write_text(stacks)
    return machine.run(f"ktally report stacks -f folded {options}").folded()


def top_level(shown):
    """Each frame under the root, and its samples."""
    found = {}
    for key in (Keys.DOWN, *3 * [Keys.RIGHT]):
        shown.press(key)
        name, count = re.match(r"(\S+) .*?total (\d+)", shown.text("#status")).groups()
        found[name] = int(count)
    shown.press(Keys.ESCAPE)
    return found


def random_rows(seed):
    chance = random.Random(seed)

    def stack(module):
        return ";".join([module + "a"] + [module + chance.choice(["a", "b", "c", "b_[i]"])
                                          for _ in range(chance.randrange(12))])

    return {f"{chance.choice('xy')}|{stack('app`')}|{chance.choice(['[user]', stack('')])}":
            chance.randint(1, 9) for _ in range(300)}


def test_a_hidden_frames_samples_are_its_callers(machine):
    stacks = "main;lock;spin 5\nmain;lock 2\nmain;work;spin 3\nspin 1\nmain;lock;try_[i];wait 4\n"
    assert simplified(machine, stacks, "--hide '^spin$' --hide lock") == {
        "main": 7, "main;work": 3, "[hidden]": 1, "main;wait": 4}
    assert simplified(machine, stacks, "--hide spin --by func") == {
        "lock": 7, "work": 3, "[hidden]": 1, "wait": 4}
    assert simplified(machine, stacks, "--focus spin --hide spin --ignore work") == {
        "main;lock": 5, "[hidden]": 1}
    assert "matched no frame" in machine.run("ktally report stacks --hide absent").ok().stderr
    assert machine.run("ktally report stacks --hide '('").status == 2


def test_a_function_without_a_name_is_hidden_by_its_address(machine):
    machine.run("""cp "$(command -v faults)" bare; strip bare
        ktally -e page-faults --by ustack -o c.ktally -- ./bare 100""").ok()
    before = machine.run("ktally report c.ktally -f folded").folded()
    frame = re.search(r"bare`0x\w+", max(before, key=before.get))[0]
    after = machine.run(f"ktally report c.ktally -f folded --hide '^{frame}$'").folded()
    assert frame not in ";".join(after).split(";") and "bare`0x" in ";".join(after)
    assert sum(after.values()) == sum(before.values())


@pytest.mark.parametrize("stack, folded", [
    ("m;a;a;a;z", "m;a;z"), ("m;a;b;a;b;a;b;z", "m;a;b;z"), ("a;a;b;b;a;b;a", "a;b;a"),
    ("m;alloc;irq;alloc", "m;alloc;irq;alloc"), ("x`a;y`a", "x`a;y`a")])
def test_only_a_cycle_that_follows_itself_is_folded(machine, stack, folded):
    assert simplified(machine, f"{stack} 1\n", "--fold-recursion") == {folded: 1}


def test_folding_keeps_every_self_and_total_and_invents_no_call(machine):
    def facts(stacks):
        paths = [(stack.split(";"), count) for stack, count in stacks.items()]
        return (sum((Counter({path[-1]: count}) for path, count in paths), Counter()),
                sum((Counter(dict.fromkeys(path, count)) for path, count in paths), Counter()),
                {call for path, _ in paths for call in zip(path, path[1:]) if len(set(call)) == 2})

    chance = random.Random(1)
    stacks = {";".join(chance.choices("abcd", k=chance.randint(1, 30))): i for i in range(1, 500)}
    after = simplified(machine, "".join(f"{stack} {n}\n" for stack, n in stacks.items()),
                       "--fold-recursion")
    assert facts(after) == facts(stacks)
    assert not [stack for stack in after if re.search(r"(.+)\1", stack.replace(";", ""))]


def test_a_difference_can_be_simplified_and_a_graph_owns_up_to_it(machine):
    machine.run("""echo 'm;a;a;x 5' >old; echo 'm;a;y 5' >new
        ktally diff old new --hide '^[xy]$' --fold-recursion -o d.json -o d.svg -o d.html""").ok()
    assert machine.read("d.json").count('"key"') == 1
    for name in ("d.svg", "d.html"):
        assert "shortened by --hide '^[xy]$' --fold-recursion." in machine.read(name)


def test_a_capture_remembers_that_it_was_shortened_and_what_that_costs_the_colours(machine):
    machine.run("""ktally -e wall --by stack -o c.ktally -o whole.svg -- sleep 0.05
        ktally report c.ktally --hide schedule -f ktally | ktally report -o p.svg""").ok()
    assert "kernel, off CPU" in machine.read("whole.svg")
    assert "add state to --by" not in machine.read("whole.svg")
    for words in ("shortened by --hide schedule.", "add state to --by"):
        assert words in machine.read("p.svg")


@pytest.mark.parametrize("keys", ["ustack,stack", "stack,ustack", "ustack,func"])
def test_a_reversed_tree_starts_at_the_user_function(machine, keys):
    rows = {"app`main;app`sort|[user]": 6, "app`main|sys_read": 4}
    (machine.scratch / "run").write_bytes(capture("ustack,stack", [{"page-faults": rows}]))
    machine.run(f"ktally report run --by {keys} --reverse -o p.svg").ok()
    frames = frames_of(machine.scratch / "p.svg")
    heads = [title.split()[0] for title, (box, *_) in frames.items()
             if int(box["y"]) == int(frames["all (10 page faults, 100.0%)"][0]["y"]) - 18]
    assert heads == ["app`sort", "sys_read"] and "[user]" not in "".join(frames)


def test_a_reversed_tree_ends_with_the_waker(machine):
    rows = {"read;schedule|write;wake": 1}
    (machine.scratch / "run").write_bytes(capture("stack,wstack", [{"page-faults": rows}]))
    tree = machine.run("ktally report run --reverse -f tree").ok().stdout
    assert re.findall(r" 1  (.*)", tree) == [
        "[all]", "schedule", "read", "[woken by]", "wake", "write"]


def test_bottom_up_starts_at_what_was_running(page):
    shown = page(RUN)
    shown.press("b")
    assert top_level(shown) == {"ext4`read_page": 100, "sys_write": 60, "web`sort": 40}
    shown.click_frame(0.9, 2)
    assert shown.text("#status") == "web`main total 40 samples, 40.0 ms (20.0%)"


def test_the_page_groups_by_any_key_and_leaves_any_out(page):
    shown = page("ktally report run --by stack,execname,ustack -o p.html")
    assert shown.texts("#group option") == ["nothing", "ustack", "execname", "stack"]
    assert top_level(shown) == {"db`main": 160, "web`main": 40}
    shown.click("#group option", "execname")
    assert top_level(shown) == {"db": 160, "web": 40}
    shown.press("b")
    assert top_level(shown) == {"db": 160, "web": 40}
    shown.press("b", "g")
    assert top_level(shown) == {"sys_read": 100, "sys_write": 60, "[user]": 40}
    shown.press("g")
    shown.click("#keys button", "ustack")
    shown.click("#keys button", "execname")
    assert {row[-1] for row in shown.table("#functions")} == {
        "sys_read", "ext4`read_page", "sys_write", "[user]"}


def test_one_name_in_two_keys_is_two_rows(page):
    shown = page("ktally report run --by line,func -o p.html")
    shown.search("sys_write")
    assert shown.texts("#functions td.name") == ["sys_write", "sys_writeline"]


def test_the_page_hides_a_frame_and_folds_recursion(page):
    shown = page("ktally report stacks -o p.html")
    shown.click("#functions td.name", "copy")
    shown.click("#hide")
    assert shown.table("#functions")[0] == ["100", "50.0%", "100", "50.0%", "read"]
    shown.click("#hidden button", "copy")
    assert shown.table("#functions")[0][-1] == "copy"
    shown.click_frame(0.78, 4)
    shown.click("#fold")
    shown.press("C")
    assert shown.paste() == "walk\nmain\n"
    assert shown.text("#status") == "walk total 10 samples (5.0%) · self 10 samples (5.0%)"


def test_the_page_and_report_make_the_same_stacks(machine):
    (machine.scratch / "run").write_bytes(
        capture("execname,ustack,stack", [{"page-faults": random_rows(1)}]))
    machine.run(RUN).ok()
    data, script = re.findall(r"<script[^>]*>(.*?)</script>", machine.read("p.html"), re.S)
    (machine.scratch / "walk.js").write_text(
        f"const data = {data};{script[:script.rindex('new Page(')]}{PAGE_AS_FOLDED}")
    for view, options in [
            ("", ""), ("recursion=folded", "--fold-recursion"),
            ("hide=a&hide=app`c", "--hide '^vmlinux`a$' --hide 'app`c'"),
            ("hide=app`a&recursion=folded", "--hide 'app`a' --fold-recursion"),
            ("key=execname&key=stack", "--by execname,stack"),
            ("group=stack&key=execname", "--by stack,execname")]:
        assert json.loads(machine.run(f"node walk.js '#{view}'").ok().stdout) == machine.run(
            f"ktally report run -f folded {options}").folded(), view
