// SPDX-License-Identifier: MIT
/* From call frame information, or from guesses, to the short rules that the kernel follows. */
#include "program_internal.h"

#include <dwarf.h>
#include <string.h>

#define MOST_RULES (1 << KT_SEARCH_STEPS)

static const struct kt_rule ask = { .kind = KT_RULE_ASK }, damaged = { .kind = KT_RULE_DAMAGED };

/* The CFA in a PLT depends on the pc, but at each address it is the stack pointer plus a constant. */
static bool offset_from_sp(const struct abi *abi, const struct cfi_row *row, uint64_t address,
			   int64_t *offset)
{
	struct unwinding trial = { .abi = abi, .known = 1ULL << abi->sp | 1ULL << abi->pc };
	const uint64_t stack_pointers[] = { 0, 0x12345677 };
	uint64_t results[2];

	trial.registers[abi->pc] = address;
	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		trial.registers[abi->sp] = stack_pointers[i];
		if (!expression_evaluate(row->cfa_expression, &trial, NULL, &results[i]))
			return false;
	}
	*offset = (int64_t)results[0];
	return results[1] - results[0] == stack_pointers[1];
}

static int64_t offset_of(const struct place *place)
{
	return place->kind == PLACE_AT_OFFSET ? place->number : 0;
}

static bool holds_place(int64_t units, const struct place *place)
{
	return place->kind == PLACE_SAME || (units && units * KT_RULE_UNIT == offset_of(place));
}

/* Takes a DW_OP_breg of the frame pointer from the front. */
static bool take_from_fp(const struct abi *abi, struct bytes *expression, int64_t *offset)
{
	bool is_from_fp = bytes_unsigned(expression, 1) == (uint64_t)DW_OP_breg0 + abi->fp;

	*offset = bytes_sleb(expression);
	return is_from_fp && !expression->has_failed;
}

/* What gcc makes on x86, of a function with both alloca() and an overaligned variable. */
static struct kt_rule realigned_rule(const struct abi *abi, const struct cfi_row *row)
{
	struct bytes cfa = row->cfa_expression, fp = row->places[abi->fp].expression;
	struct kt_rule rule = { .kind = KT_RULE_REALIGNED, .fp = true /* it is saved */ };
	int64_t to_cfa, to_fp;

	if (abi->lr != NO_REGISTER || row->places[abi->fp].kind != PLACE_AT_EXPRESSION ||
	    !take_from_fp(abi, &fp, &to_fp) || to_fp || fp.at != fp.end ||
	    !take_from_fp(abi, &cfa, &to_cfa) || bytes_unsigned(&cfa, 1) != DW_OP_deref ||
	    cfa.at != cfa.end)
		return ask;
	rule.cfa = to_cfa / KT_RULE_UNIT;
	rule.ra = offset_of(&row->places[row->return_column]) / KT_RULE_UNIT;
	return (int64_t)rule.cfa * KT_RULE_UNIT == to_cfa &&
			       holds_place(rule.ra, &row->places[row->return_column]) ?
		       rule :
		       ask;
}

static struct kt_rule rule_of_row(const struct abi *abi, const struct cfi_row *row,
				  uint64_t address)
{
	const struct place *fp = &row->places[abi->fp], *ra = &row->places[row->return_column];
	bool is_from_sp = row->cfa_expression.at || row->cfa_register == (uint64_t)abi->sp;
	int64_t cfa = row->cfa_offset;
	struct kt_rule rule;

	if (row->is_signal)
		return abi->context ? signal_rule(abi) : ask;
	if (ra->kind == PLACE_UNDEFINED)
		return (struct kt_rule){ .kind = KT_RULE_OUTERMOST };
	if (ra->kind == PLACE_SAME && abi->lr == NO_REGISTER)
		return damaged;
	if ((!is_from_sp && row->cfa_register != (uint64_t)abi->fp) ||
	    (ra->kind == PLACE_SAME && row->return_column != abi->lr) ||
	    row->places[abi->sp].kind != PLACE_SAME)
		return ask;
	if (row->cfa_expression.at && !offset_from_sp(abi, row, address, &cfa))
		return realigned_rule(abi, row);
	rule = (struct kt_rule){ .kind = is_from_sp ? KT_RULE_FROM_SP : KT_RULE_FROM_FP,
				 .cfa = cfa / KT_RULE_UNIT,
				 .ra = offset_of(ra) / KT_RULE_UNIT };
	rule.fp = offset_of(fp) ? offset_of(fp) / KT_RULE_UNIT - rule.ra : 0;
	return rule.cfa * KT_RULE_UNIT == cfa && holds_place(rule.ra, ra) &&
			       holds_place(rule.fp ? rule.ra + rule.fp : 0, fp) ?
		       rule :
		       ask;
}

struct page {
	const struct abi *abi;
	uint64_t start, next, end; /* `next` is the first address that has no rule yet */
	rule_list *rules;
};

static void add_rule(struct page *page, struct kt_rule rule, uint64_t until)
{
	rule_list *rules = page->rules;

	rule.start = rules->len ? rules->at[rules->len - 1].start : 0;
	if (!rules->len || memcmp(&rule, &rules->at[rules->len - 1], sizeof(rule)) != 0) {
		if (rules->len == MOST_RULES - 1) {
			rule = ask;
			until = page->end;
		}
		rule.start = page->next - page->start;
		vec_push(rules, rule);
	}
	page->next = MIN(until, page->end);
}

static bool add_row(void *context, const struct cfi_row *row)
{
	struct page *page = context;

	while (page->next < MIN(row->end, page->end))
		add_rule(page, rule_of_row(page->abi, row, page->next),
			 row->cfa_expression.at && !row->is_signal ? page->next + 1 : row->end);
	return page->next < page->end;
}

static enum frame_pointer frame_pointer_of(const struct abi *abi, const struct cfi_row *row,
					   struct kt_rule rule)
{
	/* On arm64 the CFA may stay with the stack pointer, and the saved pair is the only sign. */
	if (rule.fp == -abi->word / KT_RULE_UNIT &&
	    (rule.kind == KT_RULE_FROM_FP || abi->machine == EM_AARCH64))
		return FP_OWN;
	return row->places[abi->fp].kind == PLACE_SAME ? FP_CALLERS : FP_SPOILT;
}

/* The address moves as program_fde() moves it. */
static struct guess rule_at(struct program *program, uint64_t *address)
{
	const struct abi *abi = program->abi;
	const struct fde *fde = program_fde(program, address);
	struct cfi_row row;
	struct kt_rule rule;

	if (!fde || !abi)
		return guess_rule(program, abi, *address);
	if (!cfi_row_at(&program->cfi, fde, *address, &row))
		return (struct guess){ damaged, FP_SPOILT };
	rule = rule_of_row(abi, &row, *address);
	return (struct guess){ rule, frame_pointer_of(abi, &row, rule) };
}

/* Up to the next FDE, or over it. */
static void add_stretch(struct page *page, struct program *program, bool guesses)
{
	const struct cfi *cfi = &program->cfi;
	const struct fde *fde = cfi_find(cfi, page->next);
	size_t below = cfi_count_below(cfi, page->next);
	uint64_t gap_end =
		below < cfi->fdes.len ? MIN(cfi->fdes.at[below].start, page->end) : page->end;

	if (fde && !cfi_rows(cfi, fde, add_row, page))
		add_rule(page, damaged, fde->start + fde->size);
	if (!fde && !guesses)
		add_rule(page, ask, gap_end);
	while (!fde && page->next < gap_end)
		add_rule(page, rule_at(program, &(uint64_t){ page->next }).rule, page->next + 1);
}

void program_rules(struct program *program, uint64_t address, bool is_32_bit, bool guesses,
		   rule_list *rules)
{
	struct page page = { abi_of_process(is_32_bit), address, address, address + KT_CODE_PAGE,
			     rules };

	rules->len = 0;
	if (!program || !page.abi || program->abi != page.abi || page.end < address) {
		vec_push(rules, guess_rule(program, page.abi, address).rule);
		return;
	}
	while (page.next < page.end)
		add_stretch(&page, program, guesses);
}

struct linkage program_linkage(struct program *program, uint64_t address)
{
	uint64_t described = address;
	struct guess found = rule_at(program, &described);

	return (struct linkage){ found.rule.kind, found.frame_pointer, described != address };
}
