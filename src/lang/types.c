// SPDX-License-Identifier: MIT
/* D's types: how they come from the kernel's, how they combine, and what they are called. */
#include "internal.h"

#include <string.h>

bool kernel_type_find(struct script *script, const char *at, const char *module,
		      enum ktype_space space, const char *name, struct ktype *type)
{
	if (!script->ktypes &&
	    refuse_for(script, at, ktypes_open(script->request.root, &script->ktypes)))
		return false;
	return ktype_find(script->ktypes, module, space, name, type);
}

struct type pointer_to(struct script *script, struct type target)
{
	return (struct type){ TYPE_POINTER, sizeof(uint64_t), .is_unsigned = true,
			      .target = arena_copy(&script->arena, &target, sizeof(target)) };
}

struct type type_from_kernel(struct script *script, const struct ktype *type)
{
	struct ktype target;
	struct type result;

	switch (type->kind) {
	case KTYPE_INTEGER:
		return (struct type){ TYPE_INTEGER, type->size, .is_unsigned = type->is_unsigned };
	case KTYPE_RECORD:
		return (struct type){ TYPE_RECORD, type->size, .name = type->name,
				      .record = arena_copy(&script->arena, type, sizeof(*type)) };
	case KTYPE_POINTER:
	case KTYPE_ARRAY:
		target = ktype_target(type);
		result = pointer_to(script, type_from_kernel(script, &target));
		if (type->kind == KTYPE_POINTER)
			return result;
		return (struct type){ TYPE_ARRAY, type->size, .target = result.target };
	default:
		return (struct type){};
	}
}

const char *type_name(struct script *script, struct type type)
{
	static const char *const names[] = { "nothing",	 "an integer", "a pointer",   "a string",
					     "a symbol", "a stack",    "a structure", "an array" };

	if (type.kind == TYPE_POINTER && type.target->kind == TYPE_RECORD)
		return script_text(script, "a pointer to %s", type_name(script, *type.target));
	if (type.kind == TYPE_RECORD && *type.name)
		return script_text(script, "%s%s", type.record ? "struct " : "", type.name);
	return names[type.kind];
}

bool types_equal(struct type a, struct type b)
{
	if (a.kind != b.kind)
		return false;
	if (a.kind == TYPE_RECORD)
		return !strcmp(a.name, b.name) && (*a.name || a.record->id == b.record->id);
	return a.size == b.size && (!a.target || types_equal(*a.target, *b.target));
}

bool type_is_text(struct type type)
{
	return type.target && type.target->kind == TYPE_INTEGER && type.target->size == 1;
}

static struct type promoted(struct type type)
{
	if (type.kind != TYPE_INTEGER)
		return (struct type){ TYPE_INTEGER, sizeof(uint64_t), .is_unsigned = true };
	return type.size < sizeof(int32_t) ? (struct type)INT32 : type;
}

struct type common_type(struct type a, struct type b)
{
	a = promoted(a);
	b = promoted(b);
	if (a.size != b.size)
		return a.size > b.size ? a : b;
	a.is_unsigned |= b.is_unsigned;
	a.is_loose |= b.is_loose;
	/* A loose integer may have more bits than an unsigned int would keep. */
	return a.size == sizeof(int32_t) && a.is_unsigned && a.is_loose ? (struct type)INT64 : a;
}
