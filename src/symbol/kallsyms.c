// SPDX-License-Identifier: MIT
/* The text of /proc/kallsyms and System.map: "ADDRESS TYPE NAME", then perhaps "[MODULE]". */
#include "internal.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_FILE (256 << 20)
#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool parse_line(char *line, struct symbol *symbol)
{
	char *rest = NULL, *end;
	char *address = strtok_r(line, BLANKS, &rest);
	char *type = strtok_r(NULL, BLANKS, &rest);
	char *name = strtok_r(NULL, BLANKS, &rest);
	char *module = strtok_r(NULL, BLANKS "[]", &rest);

	if (!name || !isalpha((unsigned char)type[0]) || type[1])
		return false;
	*symbol = (struct symbol){ .name = name, .module = module, .type = type[0] };
	if (!strcmp(address, "(null)")) /* how some kernels print a hidden address */
		return true;
	symbol->address = strtoull(address, &end, 16);
	return isxdigit((unsigned char)*address) && !*end;
}

/* Returns how many lines were symbols, hidden ones included. */
static size_t parse_lines(const char *text, size_t size, struct symtab *symtab)
{
	AUTO_BUFFER struct buffer line = {};
	const char *end = text + size;
	char ending = memchr(text, '\n', size) ? '\n' : '\r';
	size_t symbols = 0;

	if (size >= 3 && !memcmp(text, BYTE_ORDER_MARK, 3))
		text += 3;
	while (text < end) {
		const char *newline = memchr(text, ending, end - text) ?: end;
		struct symbol symbol;

		buffer_truncate(&line, 0);
		buffer_add(&line, text, newline - text);
		text = newline + (newline < end);
		if (!parse_line(line.text, &symbol))
			continue;
		symbols++;
		if (symbol.address)
			symtab_add(symtab, &symbol);
	}
	return symbols;
}

struct error *kallsyms_parse(const char *text, size_t size, struct symtab *symtab)
{
	if (!parse_lines(text, size, symtab))
		return error_remedy(error_new("no line has the form ADDRESS TYPE NAME"),
				    "Give a copy of /proc/kallsyms, or a System.map.");
	if (!symtab->symbols.len)
		return error_remedy(
			error_new("every address is zero"),
			"Read /proc/kallsyms as root, with kernel.kptr_restrict below 2.");
	symtab_finish(symtab);
	return NULL;
}

struct error *kallsyms_read(const char *path, struct symtab *symtab)
{
	AUTO_BUFFER struct buffer text = {};
	struct error *error;

	TRY(file_read(path, LARGEST_FILE, &text));
	error = kallsyms_parse(buffer_text(&text), text.len, symtab);
	return error ? error_prefix(error, "%s", path) : NULL;
}

bool kallsyms_is_hidden(const char *path)
{
	AUTO(symtab_release) struct symtab symtab = {};
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char head[2048];
	ssize_t size = fd < 0 ? 0 : read(fd, head, sizeof(head));

	return size > 0 && parse_lines(head, size, &symtab) && !symtab.symbols.len;
}
