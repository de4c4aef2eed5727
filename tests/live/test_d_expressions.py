"""Random expressions have the same value in the kernel as in a reference evaluator."""
import operator
import random
import re
from dataclasses import dataclass

import pytest

SEED = 20240611
PER_PROGRAM = 12
EDGES = [0, 1, 2, 3, 7, 63, 64, 255, 1 << 31, (1 << 32) - 1, (1 << 63) - 1, 1 << 63, (1 << 64) - 1]
LEVELS = ["||", "^^", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
PRECEDENCE = {sign: level for level, signs in enumerate(LEVELS, 1) for sign in signs.split()}
TIGHTEST = len(LEVELS) + 1
TYPES = {"char": (8, True), "uint8_t": (8, False), "short": (16, True), "int": (32, True),
         "unsigned int": (32, False), "int64_t": (64, True), "uint64_t": (64, False)}
RANKS = ["int", "unsigned int", "int64_t", "uint64_t"]
VARIABLES = {"a": "int64_t", "b": "int64_t", "u": "uint64_t", "n": "int", "self->s": "int64_t",
             "self->h": "short", "w": "unsigned int",
             "this->t": "uint64_t", "this->c": "uint8_t"}
PLAIN = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_,
         "|": operator.or_, "^": operator.xor}
TESTS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
         ">": operator.gt, ">=": operator.ge, "^^": lambda a, b: bool(a) != bool(b)}


def wrap(value, bits=64, signed=True):
    value &= (1 << bits) - 1
    return value - (1 << bits) if signed and value >> (bits - 1) else value


def converted(value, name):
    """C leaves the overflow of an int undefined. Here it goes on to 64 bits."""
    return wrap(value) if name == "int" else wrap(value, *TYPES[name])


def common(*terms):
    return max((each.type for each in terms), key=RANKS.index)


@dataclass
class Term:
    """Its value is None if evaluating it divides by zero."""

    text: str
    value: int | None
    type: str = "int"
    precedence: int = TIGHTEST

    def __post_init__(self):
        if self.value is not None:
            self.value = converted(int(self.value), self.type)

    def within(self, precedence):
        return self.text if self.precedence >= precedence else f"({self.text})"


def typed(text, value, name):
    return Term(text, None if value is None else wrap(value, *TYPES[name]),
                name if name in RANKS else "int")


def calculate(sign, a, b):
    if sign in PLAIN or sign in TESTS:
        return (PLAIN | TESTS)[sign](a, b)
    if sign in ("<<", ">>"):
        return a << b % 64 if sign == "<<" else a >> b % 64
    if not b:
        return None
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    return quotient if sign == "/" else a - quotient * b


def binary(sign, a, b):
    level = PRECEDENCE[sign]
    name = a.type if sign in ("<<", ">>") else common(a, b)
    if a.value is not None and sign in ("&&", "||") and bool(a.value) == (sign == "||"):
        value = sign == "||"
    elif a.value is None or b.value is None:
        value = None
    elif sign in ("&&", "||"):
        value = bool(b.value)
    else:
        value = calculate(sign, *(each.value if sign == "^^" else converted(each.value, name)
                                  for each in (a, b)))
    # A division of one constant by another that is 0 would be refused.
    right = f"({b.within(TIGHTEST)} + zero)" if sign in "/%" else b.within(level + 1)
    return Term(f"{a.within(level)} {sign} {right}", value,
                "int" if sign in (*TESTS, "&&", "||") else name, level)


def number(rng):
    return rng.choice([rng.choice(EDGES), rng.randrange(20), rng.getrandbits(64)])


def term(rng, values, depth):
    kind = rng.random() if depth else 0
    if kind < 0.05 and rng.random() < 0.7:
        name = rng.choice(list(VARIABLES))
        return typed(name, values[name], VARIABLES[name])
    if kind < 0.05:
        value = number(rng)
        name = "int" if value < 1 << 31 else "int64_t" if value < 1 << 63 else "uint64_t"
        return Term(rng.choice([str(value), hex(value), f"0{value:o}"]), value, name)
    a, b, c = (term(rng, values, depth - 1) for _ in range(3))
    if kind < 0.2:
        sign, act = rng.choice([("-", operator.neg), ("~", operator.inv), ("!", operator.not_)])
        return Term(f"{sign} {a.within(TIGHTEST)}", None if a.value is None else act(a.value),
                    "int" if sign == "!" else a.type)
    if kind < 0.3:
        name = rng.choice(list(TYPES))
        return typed(f"({name}) {a.within(TIGHTEST)}", a.value, name)
    if kind < 0.38:
        return Term(f"{a.within(1)} ? {b.text} : {c.text}",
                    None if a.value is None else (b if a.value else c).value,
                    common(b, c), 0)
    return binary(rng.choice(list(PRECEDENCE)), a, b)


def program(rng):
    values = {name: number(rng) for name in VARIABLES}
    terms = [term(rng, values, 3) for _ in range(PER_PROGRAM)]
    lines = [re.sub(r"(.*) (self|this)->", r"\2 \1 ", f"{type} {name};")
             for name, type in VARIABLES.items()]
    lines += [f"BEGIN {{ {name} = {value}; }}" for name, value in values.items()]
    lines += [f'BEGIN {{ printf("{i} %d\\n", {each.text}); }}' for i, each in enumerate(terms)]
    return "\n".join(["char zero;", *lines, "BEGIN { exit(0); }"]), terms


@pytest.mark.only("host", "5.10", "6.12", "arm64")
def test_the_kernel_agrees_with_the_reference_evaluator(machine):
    rng = random.Random(f"{SEED} {machine.name}")

    for _ in range(3 if machine.is_guest else 100):
        text, terms = program(rng)
        (machine.scratch / "random.d").write_text(text)
        result = machine.run("ktally -qs random.d").ok()

        printed = dict(line.split() for line in result.stdout.splitlines() if line)
        for i, each in enumerate(terms):
            assert printed.get(str(i)) == (None if each.value is None else str(each.value)), text
        faults = re.search(r"(\d+) errors?: division by zero", result.stderr)
        assert int(faults[1] if faults else 0) == sum(each.value is None for each in terms)
