// SPDX-License-Identifier: MIT
/* printf(), printa() with a format, and trace(). */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Conversions are made from checked parts, so nothing of the user's is taken as a format. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static void add_padded(struct buffer *text, const struct conversion *conversion, const char *value)
{
	size_t length =
		conversion->precision < 0 ? strlen(value) : strnlen(value, conversion->precision);

	buffer_printf(text, strchr(conversion->flags, '-') ? "%-*.*s" : "%*.*s",
		      MAX(conversion->width, 0), (int)length, value);
}

static void add_date(struct buffer *text, const struct conversion *conversion, int64_t ns)
{
	time_t seconds = ns / (int64_t)NS_PER_S;
	struct tm calendar;
	char date[32];

	strftime(date, sizeof(date), "%Y %b %e %T", localtime_r(&seconds, &calendar));
	add_padded(text, conversion, date);
}

/* A byte may come from any task, so a terminal must not obey it. */
static void add_character(struct buffer *text, const struct conversion *conversion, char c)
{
	AUTO_BUFFER struct buffer shown = {};

	if (c == '\n' || c == '\t')
		buffer_putc(&shown, c);
	else
		buffer_add_printable(&shown, (char[]){ c, '\0' });
	add_padded(text, conversion, buffer_text(&shown));
}

static void add_integer(struct buffer *text, const struct conversion *conversion, int64_t number,
			unsigned int size)
{
	char letter = conversion->letter, format[32];

	if (letter == 'Y') {
		add_date(text, conversion, number);
		return;
	}
	if (letter == 'c') {
		add_character(text, conversion, (char)number);
		return;
	}
	if (!strchr("di", letter) && size && size <= 4 && number < 0 && number >= INT32_MIN)
		number = (uint32_t)number;
	snprintf(format, sizeof(format), "%%%s*.*ll%c", conversion->flags,
		 strchr("paA", letter) ? 'x' : letter);
	buffer_printf(text, format, MAX(conversion->width, 0), conversion->precision,
		      (long long)number);
}

/* A task's name is escaped whole, even from a variable, or it could begin a line of its own. */
static enum key_kind kind_at(const struct print_arguments *arguments, size_t position)
{
	return arguments->task_name_cells >> position & 1 ? KEY_EXECNAME :
							    arguments->kinds[position];
}

static void add_cell(struct buffer *text, const struct conversion *conversion,
		     const struct print_arguments *arguments, size_t position)
{
	enum key_kind kind = kind_at(arguments, position);
	union cell cell = arguments->cells[position];
	enum cell_type type = key_info(kind)->type;
	AUTO_BUFFER struct buffer name = {};

	if (type == CELL_STACK) {
		dtrace_add_stack(text, cell.stack, arguments->layout);
	} else if (type == CELL_NUMBER) {
		struct conversion as_typed = *conversion;

		if (arguments->unsigned_cells >> position & 1 && strchr("di", as_typed.letter))
			as_typed.letter = 'u';
		add_integer(text, &as_typed, cell.number, arguments->sizes[position]);
	} else if (type == CELL_FRAME && !strchr("aA", conversion->letter)) {
		add_integer(text, conversion, (int64_t)cell.frame->address, sizeof(uint64_t));
	} else if (kind == KEY_TEXT && cell.text && conversion->letter == 's') {
		add_padded(text, conversion, cell.text);
	} else {
		if (conversion->letter == 's')
			dtrace_add_text(&name, kind, cell);
		else
			format_full_cell(&name, kind, cell);
		add_padded(text, conversion, buffer_text(&name));
	}
}

static int bounded(int64_t amount)
{
	return (int)MAX(-WIDEST_FIELD, MIN(amount, WIDEST_FIELD));
}

static void take_stars(struct conversion *conversion, const union cell *cells, size_t *next)
{
	if (conversion->width == AMOUNT_STAR) {
		conversion->width = bounded(cells[(*next)++].number);
		if (conversion->width < 0)
			conversion->flags[strlen(conversion->flags)] = '-';
		conversion->width = abs(conversion->width);
	}
	if (conversion->precision == AMOUNT_STAR)
		conversion->precision = bounded(cells[(*next)++].number);
}

void print_formatted(struct buffer *text, const struct conversion *format,
		     const struct print_arguments *arguments)
{
	size_t next_cell = 0, next_value = 0;

	for (; buffer_puts(text, format->before), format->letter; format = format->next) {
		struct conversion conversion = *format;

		take_stars(&conversion, arguments->cells, &next_cell);
		if (!conversion.is_of_value) {
			add_cell(text, &conversion, arguments, next_cell++);
		} else if (arguments->histogram) {
			dtrace_add_histogram(text, arguments->histogram, arguments->entry);
		} else {
			add_integer(text, &conversion, arguments->values[next_value],
				    sizeof(int64_t));
			next_value += next_value + 1 < arguments->value_count;
		}
	}
}

void print_traced(struct buffer *text, const struct print_arguments *arguments, bool is_quiet)
{
	struct conversion conversion = { .letter = 's', .precision = AMOUNT_NONE };
	enum cell_type type = key_info(arguments->kinds[0])->type;

	if (type == CELL_NUMBER && arguments->cells[0].number < 0 && arguments->unsigned_cells) {
		buffer_printf(text, is_quiet ? "%llu" : " %20llu",
			      (unsigned long long)arguments->cells[0].number);
		return;
	}
	if (type == CELL_STACK || type == CELL_FRAME || (type == CELL_NUMBER && !is_quiet)) {
		dtrace_add_key(text, arguments->kinds[0], arguments->sizes[0], arguments->cells[0],
			       arguments->layout);
		return;
	}
	if (type == CELL_NUMBER)
		conversion.letter = 'd';
	if (!is_quiet) {
		buffer_puts(text, "  ");
		conversion.flags[0] = '-';
		conversion.width = 33;
	}
	add_cell(text, &conversion, arguments, 0);
}

/* Every key of any of the tables, with the values of the one that they are sorted by. */
static const struct table *join(struct profile *tables, size_t count, size_t leader)
{
	struct table_spec spec = tables->tables.at[leader]->spec;
	struct table *all;

	for (size_t i = 0; i < count * spec.schema.count; i++) {
		enum key_kind kind = tables->tables.at[i % count]->spec.schema.kinds[i / count];

		/* So that it is escaped. */
		if (kind == KEY_EXECNAME ||
		    (kind == KEY_STRING && spec.schema.kinds[i / count] != KEY_EXECNAME))
			spec.schema.kinds[i / count] = kind;
	}
	all = profile_add_table(tables, &spec);
	for (size_t i = 0; i < count; i++) {
		vec_for_each(row, &tables->tables.at[i]->rows)
			table_add(all, (*row)->key,
				  i == leader ? &(*row)->totals : &(struct totals){});
	}
	return all;
}

void print_tables(struct buffer *text, const struct conversion *format, struct profile *tables,
		  const struct script_settings *settings)
{
	size_t count = tables->tables.len;
	const struct table *all = join(tables, count, MIN(settings->aggsortpos, count - 1));
	AUTO(entries_release) struct entries entries = {};
	int64_t values[MAX_KEYS] = {};
	struct print_arguments arguments = {
		.kinds = all->spec.schema.kinds,
		.sizes = all->spec.key_sizes,
		.layout = &settings->layout,
		.values = values,
		.value_count = count,
		.histogram = all->spec.measure == MEASURE_HISTOGRAM ? all : NULL,
	};

	table_entries(all, &settings->layout.order, &entries);
	vec_for_each(entry, &entries.list) {
		arguments.entry = entry;
		arguments.cells = entry->rows[0]->key;
		for (size_t i = 0; i < count; i++) {
			const struct table *table = tables->tables.at[i];
			const struct row *row = table_find(table, arguments.cells);

			values[i] = row ? totals_value(&row->totals, table->spec.measure) : 0;
		}
		print_formatted(text, format, &arguments);
	}
}
