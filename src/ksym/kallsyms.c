// SPDX-License-Identifier: MIT
/* The text of /proc/kallsyms and System.map: "ADDRESS TYPE NAME", then perhaps "[MODULE]". */
#include "internal.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t"
#define WHAT_TO_GIVE "Give a copy of /proc/kallsyms, or a System.map."
#define AUTO_READER AUTO(line_reader_release) struct line_reader

static const struct text_limits limits = { 1 << 20, 5000000, 256 << 20, WHAT_TO_GIVE };

/* Words are so short that strtok_r() spends most of its time on setting out. */
static char *next_word(char **rest)
{
	char *word = *rest, *end;

	while (*word == ' ' || *word == '\t')
		word++;
	for (end = word; *end && *end != ' ' && *end != '\t';)
		end++;
	*rest = end + (*end != '\0');
	*end = '\0';
	return *word ? word : NULL;
}

/* strtoull() would take a sixth of the time for a table. */
static bool parse_address(const char *text, uint64_t *address)
{
	if (!strcmp(text, "(null)")) /* how some kernels print a hidden address */
		return true;
	if (text[0] == '0' && tolower((unsigned char)text[1]) == 'x' && text[2])
		text += 2;
	for (; isxdigit((unsigned char)*text) && !(*address >> 60); text++)
		*address = *address << 4 | (*text <= '9' ? *text - '0' : (*text | ' ') - 'a' + 10);
	return !*text;
}

static bool parse_line(char *line, struct symbol *symbol)
{
	char *rest = line;
	char *address = next_word(&rest), *type = next_word(&rest), *name = next_word(&rest);
	char *module = strtok_r(rest, BLANKS "[]", &rest);

	if (!name || !isalpha((unsigned char)type[0]) || type[1])
		return false;
	*symbol = (struct symbol){ .name = name, .module = module, .type = type[0] };
	return parse_address(address, &symbol->address);
}

/* Counts the lines that were symbols, hidden ones included. */
static struct error *parse_lines(struct line_reader *reader, struct symtab *symtab, size_t *symbols)
{
	for (*symbols = 0;;) {
		struct symbol symbol;
		char *line;

		TRY(line_reader_next(reader, &line));
		if (!line)
			return NULL;
		line_reader_clean_blanks(reader);
		if (!parse_line(line, &symbol))
			continue;
		++*symbols;
		if (symbol.address)
			symtab_add(symtab, &symbol);
	}
}

/* A failure leaves the table empty: a part of one would give wrong names. */
struct error *kallsyms_list(const char *path, struct symtab *symtab)
{
	char block[16 << 10]; /* stdio would read /proc 1 KiB at a time */
	AUTO_READER reader = { path, .limits = limits };
	AUTO_FCLOSE FILE *file = NULL;
	int fd = file_open(path);
	struct error *error;
	size_t symbols;

	if (fd < 0)
		return error_system(errno, "cannot open %s", path);
	reader.in = file = fdopen(fd, "r");
	if (!file)
		mem_exhausted();
	setvbuf(file, block, _IOFBF, sizeof(block));
	error = parse_lines(&reader, symtab, &symbols);
	if (error) {
		symtab_release(symtab);
		return error;
	}
	if (!symbols)
		return error_remedy(error_new("%s: no line has the form ADDRESS TYPE NAME", path),
				    WHAT_TO_GIVE);
	if (!symtab->symbols.len)
		return error_remedy(
			error_new("%s: every address is zero", path),
			"Read /proc/kallsyms as root, with kernel.kptr_restrict below 2.");
	return NULL;
}

struct error *kallsyms_read(const char *path, struct symtab *symtab)
{
	TRY(kallsyms_list(path, symtab));
	symtab_finish(symtab);
	return NULL;
}

bool kallsyms_is_hidden(const char *path)
{
	AUTO(symtab_release) struct symtab symtab = {};
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char head[2048];
	ssize_t size = fd < 0 ? 0 : read(fd, head, sizeof(head));
	AUTO_READER reader = { path, limits, head, .head_size = MAX(size, 0) };
	size_t symbols;

	return !error_discard(parse_lines(&reader, &symtab, &symbols)) && symbols &&
	       !symtab.symbols.len;
}
