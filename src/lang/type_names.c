// SPDX-License-Identifier: MIT
/* Reads a type, in a declaration, a cast or sizeof. */
#include "internal.h"

#include <string.h>

#define C_WORDS "char short int long signed unsigned"
#define QUALIFIERS "const volatile"
#define KERNEL_NAMES "bool uint ushort ulong u8 u16 u32 u64 s8 s16 s32 s64"

/* clang-format off */
#define SIGNED(bytes) { .kind = TYPE_INTEGER, .size = (bytes) }
#define UNSIGNED(bytes) { .kind = TYPE_INTEGER, .size = (bytes), .is_unsigned = true }

static const struct {
	const char *names;
	struct type type;
} named_types[] = {
	{ "int8_t", SIGNED(1) },
	{ "int16_t", SIGNED(2) },
	{ "int32_t pid_t id_t processorid_t", SIGNED(4) },
	{ "int64_t intptr_t ssize_t off_t time_t hrtime_t longlong_t", SIGNED(8) },
	{ "uint8_t uchar_t", UNSIGNED(1) },
	{ "uint16_t ushort_t", UNSIGNED(2) },
	{ "uint32_t uint_t uid_t gid_t", UNSIGNED(4) },
	{ "uint64_t uintptr_t size_t ulong_t u_longlong_t", UNSIGNED(8) },
	{ "string", STRING },
	{ "void", { .kind = TYPE_NONE } },
};
/* clang-format on */

#define SOLARIS_TYPES \
	"kthread_t proc_t klwp_t vnode_t vfs_t file_t buf_t cpu_t kmutex_t krwlock_t uio_t page_t"

static bool sees_one_of(const struct parser *parser, const char *words)
{
	return parser->token.kind == TOKEN_NAME && is_among(parser->token.text, words);
}

static bool is_variable(const struct parser *parser, const char *name)
{
	vec_for_each(assigned, &parser->assigned) {
		if (!strcmp(*assigned, name))
			return true;
	}
	return false;
}

/* Only some names are looked for in the kernel, whose types take a while to read. */
static bool find_named(struct parser *parser, struct type *type)
{
	const char *name = parser->token.text;
	struct ktype found;

	vec_for_each(defined, &parser->script->typedefs) {
		*type = defined->type;
		if (!parser->owner && !strcmp(name, defined->name))
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(named_types); i++) {
		*type = named_types[i].type;
		if (is_among(name, named_types[i].names))
			return true;
	}
	if (is_variable(parser, name) || !(text_ends(name, "_t") || is_among(name, KERNEL_NAMES)))
		return false;
	*type = (struct type){ TYPE_RECORD, .name = name };
	if (view_exists(name))
		return true;
	if (is_among(name, SOLARIS_TYPES))
		refuse(parser->script, parser->token.start,
		       "Use Linux's, such as struct task_struct or struct file; or psinfo_t.",
		       "%s is not supported: it is Solaris's own", name);
	if (!kernel_type_find(parser->script, parser->token.start, NULL, SPACE_TYPEDEF, name,
			      &found))
		return false;
	*type = type_from_kernel(parser->script, &found);
	return true;
}

bool parser_sees_type(struct parser *parser)
{
	struct type type;

	if (parser->token.kind != TOKEN_NAME)
		return false;
	return sees_one_of(parser, C_WORDS " " QUALIFIERS " struct union enum") ||
	       find_named(parser, &type);
}

static void skip_qualifiers(struct parser *parser)
{
	while (sees_one_of(parser, QUALIFIERS))
		parser_take(parser);
}

static struct type parse_record(struct parser *parser)
{
	struct token word = parser_take(parser), name = parser->token;
	enum ktype_space space = *word.text == 's' ? SPACE_STRUCT : SPACE_UNION;
	struct ktype found;

	if (name.kind == TOKEN_NAME)
		parser_take(parser);
	if (name.kind != TOKEN_NAME || parser_sees(parser, "{"))
		refuse(parser->script, word.start,
		       "Use a variable for each member, or one of the kernel's types.",
		       "a program's own %s is not supported", word.text);
	else if (kernel_type_find(parser->script, name.start, NULL, space, name.text, &found))
		return type_from_kernel(parser->script, &found);
	refuse(parser->script, name.start,
	       "The types are Linux's, and a module's need it loaded, with BTF.",
	       "this kernel has no %s %s", word.text, name.text);
	return (struct type)INT64;
}

/* Of "unsigned long int", one word gives the size and another the sign. */
static struct type parse_c_words(struct parser *parser)
{
	unsigned int bases = 0, signs = 0, shorts = 0, longs = 0;
	const char *start = parser->token.start;
	struct type type = INT32;

	for (; sees_one_of(parser, C_WORDS " " QUALIFIERS); parser_take(parser)) {
		bases += sees_one_of(parser, "char int");
		signs += sees_one_of(parser, "signed unsigned");
		shorts += sees_one_of(parser, "char short");
		longs += parser_sees(parser, "long");
		type.is_unsigned |= parser_sees(parser, "unsigned");
		if (sees_one_of(parser, "char short long"))
			type.size = parser_sees(parser, "char") ? 1 : longs ? 8 : 2;
	}
	if (bases > 1 || signs > 1 || shorts + (longs > 0) > 1 || longs > 2)
		refuse(parser->script, start,
		       "Write char, short, int or long, with or without unsigned.",
		       "these words make no type");
	return type;
}

struct type parse_base_type(struct parser *parser)
{
	struct type type = INT32;

	skip_qualifiers(parser);
	if (sees_one_of(parser, C_WORDS))
		type = parse_c_words(parser);
	else if (sees_one_of(parser, "struct union"))
		type = parse_record(parser);
	else if (parser_accepts(parser, "enum") ||
		 (parser->token.kind == TOKEN_NAME && find_named(parser, &type)))
		parser_take(parser);
	else if (!refuse_if_unsupported(parser->script, parser->token.start, parser->token.text,
					false))
		parser_refuse(parser, "a type", "Write one such as int, uint64_t or string.");
	skip_qualifiers(parser);
	return type;
}

struct type parse_stars(struct parser *parser, struct type type)
{
	for (int stars = 0; stars < MAX_NESTING && parser_sees(parser, "*"); stars++) {
		if (type.kind == TYPE_STRING)
			refuse(parser->script, parser->token.start, "Use char *, and stringof().",
			       "nothing can point at a string");
		parser_take(parser);
		type = pointer_to(parser->script, type);
		skip_qualifiers(parser);
	}
	return type;
}
