// SPDX-License-Identifier: MIT
/* JSON, written as it goes: a tree of a million rows would cost more than the profile. */
#include "base.h"

#include <inttypes.h>

/* Bytes that are not UTF-8 cannot be in JSON, so they become the text \xNN. */
static void add_string(struct buffer *json, const char *text)
{
	buffer_putc(json, '"');
	while (*text) {
		uint32_t c;
		size_t length = text_decode(text, &c);

		if (!length)
			buffer_printf(json, "\\\\x%02x", (unsigned char)*text);
		else if (c == '"' || c == '\\')
			buffer_printf(json, "\\%c", (char)c);
		else if (c < ' ' || (c > '~' && c <= 0xffff))
			buffer_printf(json, "\\u%04x", c);
		else
			buffer_add(json, text, length);
		text += length ?: 1;
	}
	buffer_putc(json, '"');
}

struct buffer *json_value(struct json *json, const char *name)
{
	if (json->has_sibling)
		buffer_puts(json->text, json->packed_depth || json->wants_new_line ? "," : ", ");
	if (json->wants_new_line)
		buffer_putc(json->text, '\n');
	json->has_sibling = true;
	json->wants_new_line = false;
	if (name) {
		add_string(json->text, name);
		buffer_puts(json->text, ": ");
	}
	return json->text;
}

void json_text(struct json *json, const char *name, const char *text)
{
	if (text)
		add_string(json_value(json, name), text);
	else
		buffer_puts(json_value(json, name), "null");
}

void json_number(struct json *json, const char *name, uint64_t number)
{
	buffer_printf(json_value(json, name), "%" PRIu64, number);
}

void json_signed(struct json *json, const char *name, int64_t number)
{
	buffer_printf(json_value(json, name), "%" PRId64, number);
}

void json_real(struct json *json, const char *name, double number, int digits)
{
	buffer_printf(json_value(json, name), "%.*g", digits, number);
}

void json_bool(struct json *json, const char *name, bool value)
{
	buffer_puts(json_value(json, name), value ? "true" : "false");
}

void json_known(struct json *json, const char *name, uint64_t number, bool is_known)
{
	if (is_known)
		json_number(json, name, number);
	else
		json_text(json, name, NULL);
}

void json_address(struct json *json, const char *name, uint64_t address)
{
	if (address)
		buffer_printf(json_value(json, name), "\"0x%" PRIx64 "\"", address);
	else
		json_text(json, name, NULL);
}

void json_open(struct json *json, const char *name, enum json_container container)
{
	buffer_putc(json_value(json, name), container == JSON_OBJECT ? '{' : '[');
	json->objects = json->objects << 1 | (container == JSON_OBJECT);
	json->packed_depth += json->packed_depth || container == JSON_PACKED_ARRAY;
	json->has_sibling = false;
}

void json_close(struct json *json)
{
	buffer_putc(json->text, json->objects & 1 ? '}' : ']');
	json->objects >>= 1;
	json->packed_depth -= json->packed_depth > 0;
	json->has_sibling = true;
}

void json_texts(struct json *json, const char *name, const text_list *texts)
{
	json_open(json, name, JSON_ARRAY);
	vec_for_each(text, texts)
		json_text(json, NULL, *text);
	json_close(json);
}

void json_open_line(struct json *json)
{
	json->has_sibling = false;
	json_open(json, NULL, JSON_OBJECT);
	json_number(json, "schema", JSON_SCHEMA);
}

void json_close_line(struct json *json)
{
	json_close(json);
	buffer_putc(json->text, '\n');
}
