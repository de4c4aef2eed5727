"""stddev(), llquantize(), and how histograms and unsigned numbers are printed."""
import math
import random
import re
from collections import Counter
from fractions import Fraction

import pytest

from harness.dtrace import RULER, at_begin, histograms
from harness.scripts import on_oldest_too


def fed(function, values):
    return "; ".join(f"@ = {function.format(value)}" for value in values)


def bars(text):
    return [line.rstrip() for line in text.split(RULER)[1].splitlines() if line]


@on_oldest_too
@pytest.mark.parametrize("middle, spread", [(0, 1000), (10**17, 9), (-10**9, 10**9), (0, 10**17)])
def test_a_deviation_is_exact_however_large_the_values(machine, middle, spread):
    rng = random.Random(spread)
    values = [middle + rng.randint(-spread, spread) for _ in range(30)]
    mean = Fraction(sum(values), len(values))
    exact = math.isqrt(int(sum((value - mean) ** 2 for value in values) / len(values)))

    assert at_begin(machine, fed("stddev({})", values)).split() == [str(exact)]


def test_a_deviation_is_normalized_and_survives_a_capture(host):
    feed = fed("stddev({})", [10**12, 10**12 + 600])
    at_begin(host, feed, "-o a.ktally")

    assert at_begin(host, f"{feed}; normalize(@, 100)").split() == ["3"]
    assert host.run("ktally report a.ktally -f dtrace").ok().stdout.split() == ["300"]


def log_label(value, factor, low, high, steps):
    edges = {factor ** power for power in range(low, high + 2)}
    edges |= {edge for power in range(low, high + 1) for step in range(steps)
              if (edge := step * factor ** (power + 1) // steps) >= factor ** power}
    edge = max((edge for edge in edges if edge <= abs(value)), default=0)
    if edge == max(edges):
        return f">= {edge}" if value > 0 else f"<= -{edge}"
    return str(edge if value > 0 else -edge) if edge or not low else f"abs() < {factor ** low}"


@on_oldest_too
@pytest.mark.parametrize("shape", [(10, 0, 3, 20), (10, 2, 4, 5), (2, 3, 9, 8), (4, 0, 4, 2)])
def test_llquantize_puts_each_value_in_its_bucket(machine, shape):
    rng = random.Random(sum(shape))
    values = [-10**6, 0, *(rng.choice([1, -1]) * int(10 ** rng.uniform(0, 5.5)) for _ in range(90))]

    at_begin(machine, fed(f"llquantize({{}}, {str(shape)[1:-1]})", values), "-o a.ktally")

    text = machine.run("ktally report a.ktally -f dtrace").ok().stdout
    assert histograms(text)[()] == Counter(log_label(value, *shape) for value in values)


def test_negative_counts_are_drawn_to_the_left(host):
    assert bars(at_begin(host, "@ = quantize(4, -3)"))[1] == f"{4:16} {'@' * 40}| -3"
    assert bars(at_begin(host, "@ = quantize(1, -1); @ = quantize(2, 3)"))[1:3] == [
        f"{1:16} {'@' * 5:>20}|{'':20} -1", f"{2:16} {'':20}|{'@' * 15:20} 3"]


def test_the_lowest_number_shares_the_lowest_bucket(host):
    lines = bars(at_begin(host, "@ = quantize(1LL << 63); @ = quantize(-(1LL << 62))"))

    assert [re.sub(r" \|[@ ]*", " ", line) for line in lines] == [f"{-2**62} 2", f"{-2**61} 0"]


def test_histograms_of_equal_sums_go_by_their_zeroes(host):
    text = at_begin(host, '@["a"] = quantize(0, 9); @["b"] = quantize(0, 2)')

    assert list(histograms(text)) == [("b",), ("a",)]


def test_rows_can_be_sorted_by_a_later_key(host):
    text = at_begin(host, '@[1, 9] = count(); @[2, 8] = count(); printa("%d", @)',
                    "-x aggsortkey -x aggsortkeypos=1")

    assert text == "21\n"


@pytest.mark.parametrize("statement, printed", [
    ("trace(-1ul)", 2**64 - 1),
    ("x = (uint64_t)-2; trace(x)", 2**64 - 2),
    ('printf("%d", timestamp - (timestamp + 5))', -5),
    ("trace((uint32_t)1 - 2)", 2**32 - 1),
    ("trace(-1 < 1u)", 0),
    ("x = 1; x <<= 40; trace(x + (uint32_t)1)", 2**40 + 1),
    ('x = 5; printf("%x", ~x)', "fffffffa"),
    ("trace(sizeof(short) + sizeof(pid) + sizeof \"ab\" + sizeof(struct list_head))", 25),
    ("id = 4; SIGKILL = 5; start_t = 6; trace(id + SIGKILL + (start_t) - 1)", 14),
])
def test_integers_have_cs_types_where_they_are_given_one(host, statement, printed):
    assert at_begin(host, statement) == f"{printed}\n"
