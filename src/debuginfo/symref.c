// SPDX-License-Identifier: MIT
/* Finds code in text: addresses, and what printk's "%pS" and ktally's own reports write. */
#include "debuginfo.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define NAME_LETTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define ADDRESS_DIGITS 16
#define SHORTEST_BUILD_ID 16
#define PC_LABEL "pc :" /* riscv's is "epc :" */

/* Each of the take functions moves *text past what it took, and only if it succeeds. */
static bool take_hex(const char **text, uint64_t limit, uint64_t *number)
{
	const char *digits = *text + (strncasecmp(*text, "0x", 2) ? 0 : 2);
	size_t length = strspn(digits, HEX_DIGITS);

	if (!length || length > ADDRESS_DIGITS || strspn(digits, NAME_LETTERS) != length)
		return false;
	*number = strtoull(digits, NULL, 16);
	if (*number > limit)
		return false;
	*text = digits + length;
	return true;
}

static bool take_hex_after(const char **text, char sign, uint32_t *number)
{
	const char *rest = *text + 1;
	uint64_t value;

	if (**text != sign || !take_hex(&rest, UINT32_MAX, &value))
		return false;
	*number = value;
	*text = rest;
	return true;
}

static const char *take_name(const char **text, const char *letters, struct arena *arena)
{
	size_t length = strspn(*text, letters);

	*text += length;
	return length ? arena_text(arena, *text - length, length) : NULL;
}

/* " [ext4]", or " [ext4 BUILD_ID]" from a kernel with CONFIG_STACKTRACE_BUILD_ID. */
static void take_module(const char **text, struct arena *arena, struct symref *symref)
{
	const char *rest = *text + strspn(*text, " \t"), *module, *id = NULL;

	if (*rest++ != '[')
		return;
	module = take_name(&rest, NAME_LETTERS, arena);
	if (*rest == ' ' && strspn(++rest, HEX_DIGITS) >= SHORTEST_BUILD_ID)
		id = take_name(&rest, HEX_DIGITS, arena);
	if (module && *rest == ']') {
		symref->module = module;
		symref->build_id = id;
		*text = rest + 1;
	}
}

/* arm64 says where it found a frame: " (P)" is a saved pc, and F or K may follow the letter. */
static bool take_pc_mark(const char **text)
{
	const char *rest = *text + strspn(*text, " \t");

	if (!text_starts(rest, "(P"))
		return false;
	rest += 2 + strspn(rest + 2, "FK");
	if (*rest != ')')
		return false;
	*text = rest + 1;
	return true;
}

/* Returns whether there was an offset. This one always moves past the name. */
static bool take_function(const char **text, struct arena *arena, struct symref *symref)
{
	bool has_offset;

	*symref = (struct symref){ .function = take_name(text, NAME_LETTERS ".", arena) };
	if (**text == '`') {
		++*text;
		symref->module = symref->function;
		symref->function = take_name(text, NAME_LETTERS ".", arena);
	}
	if (!symref->function || isdigit((unsigned char)*symref->function)) {
		symref->function = NULL;
		return false;
	}
	has_offset = take_hex_after(text, '+', &symref->offset);
	if (has_offset)
		take_hex_after(text, '/', &symref->size);
	take_module(text, arena, symref);
	/* The kernel gives a size, and names the module if there is one. */
	if (symref->size && !symref->module)
		symref->module = "vmlinux";
	return has_offset;
}

bool symref_parse(const char *word, struct arena *arena, struct symref *symref)
{
	const char *rest = word += strspn(word, " \t[<");

	*symref = (struct symref){};
	/* "add" and "dec" could be functions. */
	if (take_hex(&rest, UINT64_MAX, &symref->address) &&
	    (isdigit((unsigned char)*word) || rest - word >= 8) && !rest[strspn(rest, " \t\r>]")])
		return true;
	rest = word;
	take_function(&rest, arena, symref);
	/* Only the return from a call that ends a function lies at its size. */
	symref->is_return = !take_pc_mark(&rest) && symref->size && symref->offset == symref->size;
	return symref->function && !rest[strspn(rest, " \t\r")];
}

/* The lines of an oops that give the instruction itself, on each architecture. */
static bool is_about_instruction(const char *line)
{
	static const char *const labels[] = { "RIP:",	  " IP:",  PC_LABEL,
					      "PC is at", "NIP [", "WARNING:" };

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		if (strcasestr(line, labels[i]))
			return true;
	}
	return false;
}

/* Past a colour, as `dmesg --color` writes it, or else past one byte. */
static const char *skip_filler(const char *text)
{
	if (text_starts(text, "\033["))
		text += 2 + strspn(text + 2, DIGITS ";");
	return text + (*text != '\0');
}

/* Some labels in assembly begin with a dot, but a dot after other text is punctuation. */
static bool begins_word(const char *line, const char *at)
{
	if (*at == '.')
		return (at == line || strchr(" \t:", at[-1])) && strspn(at + 1, NAME_LETTERS);
	return strchr(NAME_LETTERS, *at);
}

void symrefs_find(const char *line, struct arena *arena, symref_list *symrefs)
{
	bool is_call = !is_about_instruction(line), has_name = false;
	size_t first = symrefs->len;

	for (const char *at = line; *at;) {
		bool is_bracketed = at > line && at[-1] == '<';
		struct symref symref = {};
		const char *rest = at;

		if (!begins_word(line, at)) {
			at = skip_filler(at);
		} else if (take_hex(&rest, UINT64_MAX, &symref.address) &&
			   (int64_t)symref.address < 0) {
			at = rest;
			symref.is_return = is_call && is_bracketed;
			if (!has_name)
				vec_push(symrefs, symref);
		} else if (take_function(&at, arena, &symref)) {
			/* A name outlasts a reboot, so the addresses beside it are passed over. */
			if (!has_name)
				symrefs->len = first;
			has_name = true;
			symref.is_in_text = true;
			symref.is_return =
				!take_pc_mark(&at) && is_call && symref.size && symref.offset;
			vec_push(symrefs, symref);
		}
	}
}

static uint64_t hash_place(const struct symref *symref)
{
	return hash_mix(hash_text(symref->function) ^ symref->address, symref->offset);
}

/* riscv, and arm64 before it had "(P)", begin the trace of an oops with the pc, unmarked. */
void trace_follow(struct trace *trace, const char *line, symref_list *symrefs)
{
	struct symref *first = symrefs->at;

	if (!symrefs->len) {
		trace->is_at_first_frame |= strcasestr(line, "Call trace:") != NULL;
		return;
	}
	if (trace->is_at_first_frame) {
		first->is_return &= hash_place(first) != trace->pc;
		*trace = (struct trace){};
	}
	if (strstr(line, PC_LABEL))
		trace->pc = hash_place(first);
}
