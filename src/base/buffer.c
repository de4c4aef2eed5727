// SPDX-License-Identifier: MIT
#include "base.h"

#include <stdlib.h>
#include <string.h>

static char *reserve(struct buffer *buffer, size_t size)
{
	if (!buffer->text || size >= buffer->cap - buffer->len)
		buffer->text =
			vec_grow(buffer->text, &buffer->cap, MAX(buffer->len + size + 1, 64), 1);
	return buffer->text + buffer->len;
}

void buffer_truncate(struct buffer *buffer, size_t len)
{
	buffer->len = len;
	if (buffer->text)
		buffer->text[len] = '\0';
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	char *end = reserve(buffer, size);

	if (size)
		memcpy(end, bytes, size);
	buffer_truncate(buffer, buffer->len + size);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_putc(struct buffer *buffer, char c)
{
	buffer_add(buffer, &c, 1);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
	char *end = reserve(buffer, 0);
	size_t room = buffer->cap - buffer->len;
	va_list again;
	int length;

	va_copy(again, args);
	length = vsnprintf(end, room, format, args);
	if (length >= 0 && (size_t)length >= room)
		length = vsnprintf(reserve(buffer, length), (size_t)length + 1, format, again);
	va_end(again);
	if (length < 0)
		mem_exhausted();
	buffer->len += length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(buffer, format, args);
	va_end(args);
}

void buffer_trim(struct buffer *buffer)
{
	while (buffer->len && buffer->text[buffer->len - 1] == ' ')
		buffer_truncate(buffer, buffer->len - 1);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->text ?: "";
}

char *buffer_take(struct buffer *buffer)
{
	char *text = buffer->text ?: mem_zeroed(1, 1);

	*buffer = (struct buffer){};
	return text;
}

void buffer_release(struct buffer *buffer)
{
	free(buffer->text);
	*buffer = (struct buffer){};
}
