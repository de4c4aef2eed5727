// SPDX-License-Identifier: MIT
#include "ktype.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define BTF_FOLDER "/sys/kernel/btf/"
#define KERNEL "vmlinux"

struct unit {
	const char *name;
	struct btf *btf; /* NULL until it is needed */
};

struct ktypes {
	glob_t files;
	struct btf *kernel;
	VEC(struct unit) modules;
	struct hashset found; /* a search takes a millisecond */
	struct arena arena;
};

/* The caller says what went wrong. */
static struct btf *parse_quietly(const char *path, struct btf *base)
{
	libbpf_print_fn_t printer = libbpf_set_print(NULL);
	struct btf *btf = btf__parse_raw_split(path, base);

	libbpf_set_print(printer);
	return btf;
}

struct error *ktypes_open(const char *root, struct ktypes **result)
{
	AUTO_FREE char *path = text_format("%s" BTF_FOLDER KERNEL, root);
	AUTO_FREE char *pattern = text_format("%s" BTF_FOLDER "*", root);
	struct btf *kernel = parse_quietly(path, NULL);
	struct ktypes *types;

	if (!kernel)
		return error_remedy(
			error_system(errno, "cannot read the kernel's types at %s", path),
			"They need a kernel with CONFIG_DEBUG_INFO_BTF.");
	*result = types = NEW(struct ktypes);
	types->kernel = kernel;
	glob(pattern, 0, NULL, &types->files);
	for (size_t i = 0; i < types->files.gl_pathc; i++)
		vec_push(&types->modules,
			 (struct unit){ .name = basename(types->files.gl_pathv[i]) });
	return NULL;
}

void ktypes_free(struct ktypes *types)
{
	if (!types)
		return;
	vec_for_each(module, &types->modules)
		btf__free(module->btf);
	btf__free(types->kernel);
	vec_release(&types->modules);
	globfree(&types->files);
	hashset_release(&types->found);
	arena_release(&types->arena);
	free(types);
}

static enum ktype_kind kind_of(const struct btf_type *type)
{
	if ((btf_is_int(type) || btf_is_any_enum(type)) && type->size <= sizeof(uint64_t))
		return KTYPE_INTEGER;
	if (btf_is_composite(type) || btf_is_fwd(type))
		return KTYPE_RECORD;
	if (btf_is_ptr(type) || btf_is_array(type))
		return btf_is_ptr(type) ? KTYPE_POINTER : KTYPE_ARRAY;
	return btf_is_func_proto(type) ? KTYPE_FUNCTION : KTYPE_VOID;
}

static struct ktype describe(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type;

	while (type = btf__type_by_id(btf, id),
	       btf_is_mod(type) || btf_is_typedef(type) || btf_is_func(type))
		id = type->type;
	return (struct ktype){
		.kind = kind_of(type),
		.name = btf__name_by_offset(btf, type->name_off),
		.size = MAX(btf__resolve_size(btf, id), 0),
		.count = btf_is_array(type) ? btf_array(type)->nelems : btf_vlen(type),
		.is_unsigned = btf_is_int(type) && !(btf_int_encoding(type) & BTF_INT_SIGNED),
		.btf = btf,
		.id = id,
	};
}

/* Not btf__find_by_name_kind(), which would search the kernel again for each module. */
static uint32_t find_in(const struct btf *btf, unsigned int kind, const char *name)
{
	const struct btf *base = btf__base_btf(btf);

	for (uint32_t id = base ? btf__type_cnt(base) : 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_kind(type) == kind &&
		    !strcmp(btf__name_by_offset(btf, type->name_off), name))
			return id;
	}
	return 0;
}

static const struct ktype *search(struct ktypes *types, const char *module, unsigned int kind,
				  const char *name)
{
	struct ktype *type = ARENA_NEW(&types->arena, struct ktype);
	const struct btf *btf = types->kernel;
	uint32_t id = !module || !strcmp(module, KERNEL) ? find_in(btf, kind, name) : 0;

	for (size_t i = 0; !id && i < types->modules.len; i++) {
		struct unit *unit = &types->modules.at[i];

		if (!strcmp(unit->name, KERNEL) || (module && strcmp(unit->name, module) != 0))
			continue;
		btf = unit->btf =
			unit->btf ?: parse_quietly(types->files.gl_pathv[i], types->kernel);
		id = btf ? find_in(btf, kind, name) : 0;
	}
	if (id)
		*type = describe(btf, id);
	return type;
}

bool ktype_find(struct ktypes *types, const char *module, enum ktype_space space, const char *name,
		struct ktype *type)
{
	static const unsigned int kinds[] = { BTF_KIND_STRUCT, BTF_KIND_UNION, BTF_KIND_TYPEDEF,
					      BTF_KIND_FUNC, BTF_KIND_TYPEDEF };
	AUTO_FREE char *full =
		text_format("%s%s", space == SPACE_TRACEPOINT ? "btf_trace_" : "", name);
	uint64_t key = hash_mix(hash_mix(hash_text(full), space), hash_text(module ?: ""));
	const struct ktype *found = hashset_get(&types->found, key);

	if (!found) {
		found = search(types, module, kinds[space], full);
		hashset_put(&types->found, key, (void *)found);
	}
	*type = *found;
	if (!found->btf || space != SPACE_TRACEPOINT)
		return found->btf;
	/* It points at a function whose first parameter is the tracer's own. */
	*type = ktype_target(found);
	type->hidden_parameters = 1;
	type->count--;
	return true;
}

struct ktype ktype_target(const struct ktype *type)
{
	const struct btf_type *raw = btf__type_by_id(type->btf, type->id);

	return describe(type->btf, btf_is_array(raw) ? btf_array(raw)->type : raw->type);
}

struct ktype ktype_parameter(const struct ktype *function, unsigned int number)
{
	const struct btf_type *raw = btf__type_by_id(function->btf, function->id);

	return describe(function->btf, btf_params(raw)[function->hidden_parameters + number].type);
}

bool ktype_member(const struct ktype *record, struct suggestion *wanted, struct kmember *member)
{
	const struct btf_type *raw = btf__type_by_id(record->btf, record->id);

	for (uint32_t i = 0; i < record->count; i++) {
		const char *name = btf__name_by_offset(record->btf, btf_members(raw)[i].name_off);
		struct ktype type = describe(record->btf, btf_members(raw)[i].type);

		if (!strcmp(name, wanted->word)) {
			*member = (struct kmember){ type, btf_member_bit_offset(raw, i),
						    btf_member_bitfield_size(raw, i) };
			return true;
		}
		if (*name) {
			suggestion_offer(wanted, name);
		} else if (type.kind == KTYPE_RECORD && ktype_member(&type, wanted, member)) {
			member->bit_offset += btf_member_bit_offset(raw, i);
			return true;
		}
	}
	return false;
}
