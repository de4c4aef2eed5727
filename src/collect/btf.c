// SPDX-License-Identifier: MIT
/*
 * A small excerpt of the kernel's BTF, for libbpf to relocate against.
 *
 * Given the whole, libbpf copies 6 MB and searches 100,000 types once for each type of ours, which
 * is most of a run's start-up. One pass here finds the types that share a name with ours. They
 * are copied with all that they contain, but not what they point to: CO-RE never follows pointers.
 */
#include "internal.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_BTF (256 << 20)
#define BYTES_AHEAD 4096
#define NAMES_AHEAD 32

struct excerpt {
	const char *types, *strings;
	size_t types_size, strings_size;
	VEC(uint32_t) offsets; /* of each kernel type, by its id less one */
	VEC(struct named {
		uint32_t id;
		uint32_t name_off;
	}) named; /* those that can be relocated */
	struct hashset wanted; /* names */
	bool beginnings[1 << 12]; /* of those, hashed: most of the kernel's need not be read on */
	struct hashset new_ids; /* by kernel id */
	VEC(uint32_t) chosen; /* kernel ids, in the order of the new ones */
	struct buffer new_types, new_strings;
};

static void excerpt_release(struct excerpt *excerpt)
{
	vec_release(&excerpt->offsets);
	vec_release(&excerpt->named);
	vec_release(&excerpt->chosen);
	hashset_release(&excerpt->wanted);
	hashset_release(&excerpt->new_ids);
	buffer_release(&excerpt->new_types);
	buffer_release(&excerpt->new_strings);
}

/* Returns 0 for a kind newer than this code, whose size it cannot know. */
static size_t size_of_type(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed, each;
	} extra[] = {
		[BTF_KIND_INT] = { 4, 0 },	[BTF_KIND_ARRAY] = { 12, 0 },
		[BTF_KIND_STRUCT] = { 0, 12 },	[BTF_KIND_UNION] = { 0, 12 },
		[BTF_KIND_ENUM] = { 0, 8 },	[BTF_KIND_FUNC_PROTO] = { 0, 8 },
		[BTF_KIND_VAR] = { 4, 0 },	[BTF_KIND_DATASEC] = { 0, 12 },
		[BTF_KIND_DECL_TAG] = { 4, 0 }, [BTF_KIND_ENUM64] = { 0, 12 },
	};
	unsigned int kind = btf_kind(type);

	if (kind >= ARRAY_SIZE(extra))
		return 0;
	return sizeof(*type) + extra[kind].fixed + (size_t)extra[kind].each * btf_vlen(type);
}

static bool can_be_relocated(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type));
}

static size_t beginning_of(const char *name)
{
	return (name[0] & 0x3f) << 6 | (name[1] & 0x3f);
}

static void note_wanted_names(struct excerpt *excerpt, const struct btf *ours)
{
	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);
		const char *name = btf__name_by_offset(ours, type->name_off);
		const char *flavour = strstr(name, "___");

		if (!can_be_relocated(type))
			continue;
		excerpt->beginnings[beginning_of(name)] = true;
		hashset_add(&excerpt->wanted,
			    hash_bytes(name, flavour ? (size_t)(flavour - name) : strlen(name)),
			    (void *)name);
	}
}

static uint32_t new_id(struct excerpt *excerpt, uint32_t id)
{
	uintptr_t known = (uintptr_t)hashset_get(&excerpt->new_ids, id);

	if (!id || known)
		return known;
	vec_push(&excerpt->chosen, id);
	hashset_put(&excerpt->new_ids, id, (void *)excerpt->chosen.len);
	return excerpt->chosen.len;
}

/* The names lie scattered, so each is asked for some turns before it is read. */
static void choose_wanted(struct excerpt *excerpt)
{
	for (size_t i = 0; i < excerpt->named.len; i++) {
		const char *name = excerpt->strings + excerpt->named.at[i].name_off;
		size_t later = MIN(i + NAMES_AHEAD, excerpt->named.len - 1);

		__builtin_prefetch(excerpt->strings + excerpt->named.at[later].name_off);
		if (excerpt->beginnings[beginning_of(name)] &&
		    hashset_find(&excerpt->wanted, hash_text(name), NULL, NULL))
			new_id(excerpt, excerpt->named.at[i].id);
	}
}

static bool scan_types(struct excerpt *excerpt)
{
	for (size_t offset = 0, size; offset < excerpt->types_size; offset += size) {
		const struct btf_type *type = (const void *)(excerpt->types + offset);

		__builtin_prefetch((const char *)type + BYTES_AHEAD);
		size = size_of_type(type);
		if (!size || type->name_off >= excerpt->strings_size)
			return false;
		vec_push(&excerpt->offsets, offset);
		if (can_be_relocated(type))
			vec_push(&excerpt->named,
				 (struct named){ excerpt->offsets.len, type->name_off });
	}
	choose_wanted(excerpt);
	return true;
}

static void move_name(struct excerpt *excerpt, uint32_t *name_off)
{
	const char *name = excerpt->strings + *name_off;

	if (!*name_off)
		return;
	*name_off = excerpt->new_strings.len;
	buffer_add(&excerpt->new_strings, name, strlen(name) + 1);
}

static void copy_type(struct excerpt *excerpt, uint32_t id)
{
	const struct btf_type *original =
		(const void *)(excerpt->types + excerpt->offsets.at[id - 1]);
	size_t start = excerpt->new_types.len;
	struct btf_type *type;

	buffer_add(&excerpt->new_types, original, size_of_type(original));
	type = (void *)(excerpt->new_types.text + start);
	move_name(excerpt, &type->name_off);
	if (btf_is_ptr(type))
		type->type = 0;
	if (btf_is_mod(type) || btf_is_typedef(type))
		type->type = new_id(excerpt, type->type);
	if (btf_is_array(type)) {
		btf_array(type)->type = new_id(excerpt, btf_array(type)->type);
		btf_array(type)->index_type = new_id(excerpt, btf_array(type)->index_type);
	}
	for (unsigned int i = 0; i < btf_vlen(type); i++) {
		if (btf_is_composite(type)) {
			move_name(excerpt, &btf_members(type)[i].name_off);
			btf_members(type)[i].type = new_id(excerpt, btf_members(type)[i].type);
		} else if (btf_is_any_enum(type)) {
			/* A name, then a value. Headers before Linux 6.0 lack struct btf_enum64. */
			size_t words = btf_is_enum64(type) ? 3 : 2;

			move_name(excerpt, (uint32_t *)(type + 1) + i * words);
		}
	}
}

static bool write_excerpt(struct excerpt *excerpt, int fd)
{
	struct btf_header header = { .magic = BTF_MAGIC, .version = 1, .hdr_len = sizeof(header) };
	AUTO_BUFFER struct buffer file = {};

	buffer_putc(&excerpt->new_strings, '\0');
	for (size_t i = 0; i < excerpt->chosen.len; i++)
		copy_type(excerpt, excerpt->chosen.at[i]);
	header.type_len = header.str_off = excerpt->new_types.len;
	header.str_len = excerpt->new_strings.len;
	buffer_add(&file, &header, sizeof(header));
	buffer_add(&file, excerpt->new_types.text, excerpt->new_types.len);
	buffer_add(&file, excerpt->new_strings.text, excerpt->new_strings.len);
	return write(fd, file.text, file.len) == (ssize_t)file.len;
}

static bool excerpt_from(const struct btf_header *kernel, size_t size, const struct btf *ours,
			 int fd)
{
	AUTO(excerpt_release) struct excerpt excerpt = {};
	const char *data = (const char *)kernel + kernel->hdr_len;

	if (kernel->magic != BTF_MAGIC ||
	    (size_t)kernel->hdr_len + kernel->type_off + kernel->type_len > size ||
	    (size_t)kernel->hdr_len + kernel->str_off + kernel->str_len > size)
		return false;
	excerpt.types = data + kernel->type_off;
	excerpt.types_size = kernel->type_len;
	excerpt.strings = data + kernel->str_off;
	excerpt.strings_size = kernel->str_len;
	note_wanted_names(&excerpt, ours);
	return scan_types(&excerpt) && write_excerpt(&excerpt, fd);
}

/* Linux 6.16 lets the file be mapped. Before that it is read, a page at a time. */
static void *map_or_read(int fd, size_t size)
{
	char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	ssize_t got = 1;

	if (data != MAP_FAILED)
		return data;
	data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0);
	for (size_t done = 0; data != MAP_FAILED && done < size && got > 0; done += got)
		got = read(fd, data + done, size - done);
	if (got > 0)
		return data;
	munmap(data, size);
	return MAP_FAILED;
}

bool btf_write_excerpt(const struct btf *ours, int fd)
{
	AUTO_CLOSE int kernel = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct stat status;
	bool written;
	void *data;

	if (kernel < 0 || fstat(kernel, &status) || status.st_size > LARGEST_BTF ||
	    (size_t)status.st_size < sizeof(struct btf_header))
		return false;
	data = map_or_read(kernel, status.st_size);
	if (data == MAP_FAILED)
		return false;
	written = excerpt_from(data, status.st_size, ours, fd);
	munmap(data, status.st_size);
	return written;
}
