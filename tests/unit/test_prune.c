// SPDX-License-Identifier: MIT
/* Random BPF programs must give the same results with their dead code as without it. */
#include "../../src/collect/internal.h"
#include "support.h"

#include <bpf/bpf.h>

#define LENGTH 48 /* of each of a program's two functions */
#define PLAN_MAP 5
#define PLAN BPF_REG_9 /* points to it */
#define FIRST_KEPT BPF_REG_6 /* across calls */
#define POINTER BPF_REG_8 /* into the stack */
#define STACK 32 /* bytes */

struct machine {
	const struct bpf_insn *insns;
	const uint8_t *plan;
	uint64_t seed; /* for what helpers return */
	uint64_t trace; /* a hash of what they were given */
};

static uint64_t calculate(int op, uint64_t a, uint64_t b)
{
	const uint64_t results[] = {
		[BPF_MOV] = b,		 [BPF_ADD] = a + b, [BPF_AND] = a & b,
		[BPF_OR] = a | b,	 [BPF_XOR] = a ^ b, [BPF_LSH] = a << b % 64,
		[BPF_RSH] = a >> b % 64, [BPF_SUB] = a - b, [BPF_MUL] = a * b,
	};

	return results[op];
}

static bool is_taken(int op, uint64_t a, uint64_t b)
{
	const bool results[] = {
		[BPF_JA] = true,
		[BPF_JEQ] = a == b,
		[BPF_JNE] = a != b,
		[BPF_JGT] = a > b,
		[BPF_JGE] = a >= b,
		[BPF_JLT] = a<b, [BPF_JLE] = a <= b, [BPF_JSGT] = (int64_t)a>(int64_t) b,
	};

	return results[op];
}

static size_t size_of(struct bpf_insn insn)
{
	return BPF_SIZE(insn.code) == BPF_DW ? 8 : 1;
}

static uint64_t run(struct machine *machine, int place)
{
	uint64_t registers[MAX_BPF_REG];
	uint8_t stack[STACK] = {};

	for (int i = 0; i < MAX_BPF_REG; i++)
		registers[i] = random_next(&machine->seed) % 3;
	registers[BPF_REG_10] = STACK;
	for (;; place++) {
		struct bpf_insn insn = machine->insns[place];
		uint64_t *to = &registers[insn.dst_reg], from = registers[insn.src_reg];
		uint64_t operand = BPF_SRC(insn.code) == BPF_X ? from : (uint64_t)insn.imm;

		if (insn.code == (BPF_JMP | BPF_EXIT))
			return registers[BPF_REG_0];
		if (insn.code == (BPF_JMP | BPF_CALL)) {
			machine->trace = kt_hash_word(machine->trace, registers[BPF_REG_1]);
			registers[BPF_REG_0] = insn.src_reg ? run(machine, place + 1 + insn.imm) :
							      random_next(&machine->seed) % 3;
			registers[BPF_REG_1] = random_next(&machine->seed) % 3;
		} else if (BPF_CLASS(insn.code) == BPF_JMP) {
			place += is_taken(BPF_OP(insn.code), *to, operand) ? insn.off : 0;
		} else if (BPF_CLASS(insn.code) == BPF_LD) {
			*to = machine->insns[++place].imm;
		} else if (BPF_CLASS(insn.code) == BPF_LDX) {
			*to = 0;
			memcpy(to, (insn.src_reg == PLAN ? machine->plan : stack) + from + insn.off,
			       size_of(insn));
		} else if (BPF_CLASS(insn.code) == BPF_STX) {
			memcpy(stack + *to + insn.off, &from, size_of(insn));
		} else {
			*to = calculate(BPF_OP(insn.code), *to, operand);
		}
	}
}

/* Of a word or a byte, by the frame pointer or by the one that may point at the same. */
static struct bpf_insn random_stack_access(uint64_t *seed, uint8_t value)
{
	uint8_t size = random_next(seed) % 4 ? BPF_DW : BPF_B;
	uint8_t base = random_next(seed) % 4 ? BPF_REG_10 : POINTER;
	uint64_t word = random_next(seed) % (base == POINTER ? 2 : STACK / 8);
	short offset = (short)(8 * word + (size == BPF_B ? random_next(seed) % 2 : 0) -
			       (base == POINTER ? 0 : STACK));

	if (random_next(seed) % 2)
		return (struct bpf_insn){ BPF_LDX | BPF_MEM | size, value, base, .off = offset };
	return (struct bpf_insn){ BPF_STX | BPF_MEM | size, base, value, .off = offset };
}

static struct bpf_insn random_insn(uint64_t *seed, int place)
{
	static const uint8_t sums[] = { BPF_MOV, BPF_MOV, BPF_ADD, BPF_AND, BPF_OR,
					BPF_XOR, BPF_LSH, BPF_RSH, BPF_SUB, BPF_MUL };
	static const uint8_t jumps[] = { BPF_JEQ, BPF_JNE, BPF_JGT,  BPF_JGE,
					 BPF_JLT, BPF_JLE, BPF_JSGT, BPF_JA };
	static const uint8_t registers[] = { BPF_REG_0, BPF_REG_1, FIRST_KEPT };
	uint64_t choice = random_next(seed), kind = random_next(seed) % 14;
	int room = LENGTH - 1 - place % LENGTH;
	struct bpf_insn insn = { .code = choice & BPF_X,
				 .dst_reg = registers[random_next(seed) % 3],
				 .src_reg = registers[random_next(seed) % 3],
				 .imm = (int)(random_next(seed) % 3) };

	if (kind >= 10)
		return random_stack_access(seed, insn.dst_reg);
	if (kind < 2)
		return (struct bpf_insn){ BPF_LDX | BPF_MEM | BPF_B, insn.dst_reg, PLAN,
					  .off = (short)(choice % 8) };
	if (kind < 3 && place < LENGTH && choice & 1)
		return (struct bpf_insn){ BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL,
					  .imm = LENGTH - place - 1 };
	if (kind < 3)
		return (struct bpf_insn){ .code = BPF_JMP | BPF_CALL };
	insn.code |= kind < 7 ? BPF_ALU64 | sums[random_next(seed) % ARRAY_SIZE(sums)] :
				BPF_JMP | jumps[random_next(seed) % ARRAY_SIZE(jumps)];
	insn.off = (short)(kind < 7 ? 0 : random_next(seed) % MIN(room, 8));
	return insn;
}

static void make_function(uint64_t *seed, struct bpf_insn *insns, int start)
{
	insns[start] = (struct bpf_insn){ BPF_LD | BPF_IMM | BPF_DW, PLAN, BPF_PSEUDO_MAP_VALUE,
					  .imm = PLAN_MAP };
	insns[start + 1] = (struct bpf_insn){ .imm = (int)(random_next(seed) % 8) };
	insns[start + 2] =
		(struct bpf_insn){ BPF_ALU64 | BPF_MOV | BPF_X, POINTER, .src_reg = BPF_REG_10 };
	insns[start + 3] = (struct bpf_insn){ BPF_ALU64 | BPF_ADD, POINTER, .imm = -STACK / 2 };
	for (int place = start + 4; place < start + LENGTH - 1; place++)
		insns[place] = random_insn(seed, place);
	insns[start + LENGTH - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
}

/* Returns how many instructions were left. */
static size_t check_random_program(uint64_t *seed, struct pruned *records)
{
	const struct bpf_func_info functions[] = { { 0, 1 }, { LENGTH, 2 } }, *moved;
	struct bpf_prog_load_opts options = { .func_info = functions,
					      .func_info_cnt = ARRAY_SIZE(functions),
					      .func_info_rec_size = sizeof(*functions) };
	struct bpf_insn whole[2 * LENGTH], pruned[2 * LENGTH];
	uint8_t plan[16];
	size_t count;

	for (size_t i = 0; i < sizeof(plan); i++)
		plan[i] = random_next(seed) % 3;
	make_function(seed, whole, 0);
	make_function(seed, whole, LENGTH);
	memcpy(pruned, whole, sizeof(whole));
	count = prune_program(&(struct constants){ PLAN_MAP, (char *)plan, sizeof(plan) }, pruned,
			      ARRAY_SIZE(pruned), &options, records);
	for (uint64_t input = 1; input <= 20; input++) {
		struct machine before = { whole, plan, .seed = input };
		struct machine after = { pruned, plan, .seed = input };

		assert_int_equal(run(&before, 0), run(&after, 0));
		assert_int_equal(before.trace, after.trace);
	}
	moved = options.func_info;
	for (size_t i = 0; i < options.func_info_cnt; i++)
		assert_int_equal(BPF_CLASS(pruned[moved[i].insn_off].code), BPF_LD);
	return count;
}

TEST(a_pruned_program_is_shorter_and_does_the_same)
{
	const size_t programs = 5000;
	struct pruned records = {};
	uint64_t seed = 17;
	size_t left = 0;

	for (size_t i = 0; i < programs; i++)
		left += check_random_program(&seed, &records);
	assert_true(left < programs * 2 * LENGTH);
	buffer_release(&records.functions);
	buffer_release(&records.lines);
}

TEST(a_function_that_the_plan_switches_off_goes_with_its_call)
{
	for (char is_on = 0; is_on <= 1; is_on++) {
		struct bpf_insn insns[] = {
			{ BPF_LD | BPF_IMM | BPF_DW, PLAN, BPF_PSEUDO_MAP_VALUE, .imm = PLAN_MAP },
			{},
			{ BPF_LDX | BPF_MEM | BPF_B, BPF_REG_0, .src_reg = PLAN },
			{ BPF_JMP | BPF_JEQ, BPF_REG_0, .off = 1 },
			{ BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
			{ .code = BPF_JMP | BPF_EXIT },
			{ .code = BPF_ALU64 | BPF_MOV },
			{ .code = BPF_JMP | BPF_EXIT },
		};
		struct bpf_prog_load_opts options = {};
		struct pruned records = {};

		assert_int_equal(prune_program(&(struct constants){ PLAN_MAP, &is_on, 1 }, insns,
					       ARRAY_SIZE(insns), &options, &records),
				 is_on ? 6 : 4);
	}
}

TEST(a_constant_is_followed_through_a_spill_but_not_where_a_pointer_leads)
{
	for (int offset = -16; offset <= -8; offset += 8) {
		struct bpf_insn insns[] = {
			{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, .src_reg = BPF_REG_10 },
			{ BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8 },
			{ BPF_ALU64 | BPF_MOV, BPF_REG_0, .imm = 7 },
			{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_0, .off = offset },
			{ .code = BPF_JMP | BPF_CALL },
			{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_10, .off = offset },
			{ .code = BPF_JMP | BPF_EXIT },
		};
		struct bpf_prog_load_opts options = {};
		struct pruned records = {};
		size_t count = prune_program(&(struct constants){}, insns, ARRAY_SIZE(insns),
					     &options, &records);

		assert_int_equal(count, offset == -8 ? 7 : 5);
		assert_int_equal(insns[count - 2].imm, offset == -8 ? 0 : 7);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pruned_program_is_shorter_and_does_the_same),
		cmocka_unit_test(a_function_that_the_plan_switches_off_goes_with_its_call),
		cmocka_unit_test(
			a_constant_is_followed_through_a_spill_but_not_where_a_pointer_leads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
