/* SPDX-License-Identifier: MIT */
/* The types of the running kernel and its modules, from their BTF. */
#ifndef KTALLY_KTYPE_H
#define KTALLY_KTYPE_H

#include "base.h"

enum ktype_kind {
	KTYPE_VOID, /* or one with no value here, such as a floating-point number */
	KTYPE_INTEGER,
	KTYPE_POINTER,
	KTYPE_ARRAY,
	KTYPE_RECORD, /* a structure or a union */
	KTYPE_FUNCTION,
};

/* With its typedefs and qualifiers taken off. It lasts as long as its ktypes. */
struct ktype {
	enum ktype_kind kind;
	const char *name; /* of a record; "" if it has none */
	uint32_t size; /* in bytes */
	uint32_t count; /* of elements, members or parameters */
	bool is_unsigned;

	const struct btf *btf;
	uint32_t id, hidden_parameters;
};

struct kmember {
	struct ktype type;
	uint32_t bit_offset, bits; /* `bits` is 0 unless it is a bit field */
};

enum ktype_space {
	SPACE_STRUCT,
	SPACE_UNION,
	SPACE_TYPEDEF,
	SPACE_FUNCTION,
	SPACE_TRACEPOINT, /* as a function of its arguments */
};

struct ktypes;

/* `root` is put before paths in /sys: "" except in tests. */
MUST_CHECK struct error *ktypes_open(const char *root, struct ktypes **types);
void ktypes_free(struct ktypes *types);
/* In one module, or "vmlinux". With NULL, in the kernel and then in every module. */
bool ktype_find(struct ktypes *types, const char *module, enum ktype_space space, const char *name,
		struct ktype *type);

/* What a pointer points at, an array holds, or a function returns. */
struct ktype ktype_target(const struct ktype *type);
struct ktype ktype_parameter(const struct ktype *function, unsigned int number);
/* Also among those of its members that have no name. Offers the names that it passes. */
bool ktype_member(const struct ktype *record, struct suggestion *wanted, struct kmember *member);

#endif
