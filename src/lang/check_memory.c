// SPDX-License-Identifier: MIT
/* The types of what is in memory: members, elements, and what pointers point at. */
#include "internal.h"

#include <string.h>

static void refuse_member(struct script *script, const struct node *node, struct type record,
			  const struct suggestion *wanted)
{
	bool is_solaris = text_starts(node->text, "t_") || text_starts(node->text, "p_");
	const char *remedy = "Its module may have no BTF.";

	if (is_solaris)
		remedy =
			"That is Solaris's own. Use curpsinfo or curlwpsinfo, or Linux's name for it.";
	else if (!record.record)
		remedy = script_text(
			script, "Did you mean '%s'? docs/d-probes.md lists those that Linux has.",
			wanted->nearest);
	else if (wanted->nearest)
		remedy = script_text(script, "Did you mean '%s'?", wanted->nearest);
	refuse(script, node->at, remedy, "%s has no member %s", type_name(script, record),
	       node->text);
}

static struct type type_of_kernel_member(struct script *script, struct node *node,
					 struct type record)
{
	struct suggestion wanted = { .word = node->text };
	struct ktype whole = *record.record;
	struct kmember member;

	/* Where it was only declared, it has no members. */
	if (!whole.count &&
	    !kernel_type_find(script, node->at, NULL, SPACE_STRUCT, whole.name, &whole))
		whole = *record.record;
	if (!ktype_member(&whole, &wanted, &member)) {
		refuse_member(script, node, record, &wanted);
		return (struct type){};
	}
	node->bit_offset = member.bit_offset;
	node->bits = member.bits;
	return type_from_kernel(script, &member.type);
}

struct type type_of_member(struct script *script, struct node *node)
{
	struct suggestion wanted = { .word = node->text };
	struct type given = node->operands[0]->type;
	struct type record = given.kind == TYPE_POINTER ? *given.target : given;
	const char *definition;

	if (record.kind != TYPE_RECORD) {
		refuse(script, node->at, "Cast it first, as in ((struct file *)arg0)->f_pos.",
		       "%s has no members", type_name(script, given));
		return (struct type){};
	}
	if (node->has_arrow != (given.kind == TYPE_POINTER))
		refuse(script, node->at, node->has_arrow ? "Write a dot." : "Write ->.",
		       "this is a member of %s", type_name(script, given));
	if (record.record)
		return type_of_kernel_member(script, node, record);
	definition = view_member(record.name, &wanted);
	if (!definition)
		refuse_member(script, node, record, &wanted);
	else if (!node->definition && !script->error)
		node->definition = parse_definition(script, definition, node);
	return (struct type){};
}

struct type type_of_element(struct script *script, struct node *node)
{
	struct variable *array = node->variable;

	if (node->count - 1 != array->key_count) {
		refuse(script, node->at, "Give this one a name of its own.",
		       "%s has %zu key%s elsewhere", array->name, array->key_count,
		       plural(array->key_count));
		return array->type;
	}
	for (size_t i = 0; i < array->key_count; i++) {
		struct node **key = &node->operands[i + 1];

		need_key(script, key);
		if (!array->keys[i].kind)
			array->keys[i] =
				type_is_scalar((*key)->type) ? (struct type)INT64 : (*key)->type;
		if (!type_is_scalar(array->keys[i]) || !type_is_scalar((*key)->type))
			need_type(script, (*key)->start, array->keys[i], key);
	}
	return array->type;
}

struct type type_of_dereference(struct script *script, const struct node *node)
{
	struct type type = node->operands[0]->type;

	if (type.target && type.target->kind)
		return *type.target;
	refuse(script, node->at, "Cast it first, as in *(int *)copyin(arg0, 4).",
	       type.target ? "%s to void has no value" : "%s points at nothing",
	       type_name(script, type));
	return (struct type){};
}

struct type type_of_index(struct script *script, struct node *node)
{
	struct type type = node->operands[0]->type;

	if (node->count > 2 || !(type.target || type.kind == TYPE_STRING)) {
		refuse(script, node->at,
		       "An array is a variable that is assigned with keys, and never without.",
		       "%s cannot have %s", type_name(script, type),
		       node->count > 2 ? "several keys" : "a key");
		return (struct type){};
	}
	need_integer(script, node->operands[1]);
	if (type.kind == TYPE_STRING)
		return (struct type){ TYPE_INTEGER, .size = 1 };
	return type_of_dereference(script, node);
}

struct type type_of_address(struct script *script, const struct node *node)
{
	const struct node *operand = node->operands[0];
	bool is_in_memory = operand->kind == NODE_DEREFERENCE || operand->kind == NODE_MEMBER ||
			    (operand->kind == NODE_INDEX && operand->operands[0]->type.target);

	if (!is_in_memory || operand->variable || operand->definition || operand->bits)
		refuse(script, node->at, "Only what is reached through a pointer has one.",
		       "this has no address");
	return pointer_to(script, operand->type);
}

struct type type_of_sizeof(struct script *script, struct node *node)
{
	const struct node *operand = node->operands[0];

	node->number = operand->type.size;
	if (operand->type.kind == TYPE_STRING)
		node->number = operand->kind == NODE_STRING ? (int64_t)strlen(operand->text) + 1 :
							      script->query->storage.string_size;
	if (!node->number)
		refuse(script, node->at,
		       "Ask it of an integer, a pointer, a string or a kernel's type.",
		       "%s has no size", type_name(script, operand->type));
	return (struct type)UINT64;
}
