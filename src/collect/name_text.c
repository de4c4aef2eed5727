// SPDX-License-Identifier: MIT
/* From what the kernel sends of a file to its name: a whole path, a socket's address, or a kind. */
#include "internal.h"

#include <arpa/inet.h>
#include <string.h>

static void format_components(const char *bytes, size_t size, struct buffer *text)
{
	while (size) {
		const char *before = memrchr(bytes, '\0', size - 1);
		size_t start = before ? before + 1 - bytes : 0;

		buffer_printf(text, "/%.*s", (int)(size - start), bytes + start);
		size = start;
	}
}

/* A ".." is worked out only where no component before it can be a symbolic link. */
static void format_argument(const char *parent, char *path, struct buffer *text)
{
	bool is_real = true;

	buffer_puts(text, strcmp(parent, "/") ? parent : "");
	while (path) {
		const char *component = strsep(&path, "/");
		const char *slash = strrchr(buffer_text(text), '/');

		if (!*component || !strcmp(component, "."))
			continue;
		is_real &= !strcmp(component, "..") && (slash || !text->len);
		if (is_real)
			buffer_truncate(text, slash ? slash - text->text : 0);
		else
			buffer_printf(text, "/%s", component);
	}
}

static void format_pathless(const char *name, const char *system, struct buffer *text)
{
	if (!strcmp(system, "anon_inodefs"))
		buffer_add(text, name + (*name == '['), strcspn(name + (*name == '['), "]"));
	else if (!*name || !strcmp(name, "/")) /* pipefs, pidfs */
		buffer_add(text, system, strlen(system) - (text_ends(system, "fs") ? 2 : 0));
	else
		buffer_printf(text, "/%s", name); /* as /proc has a memfd, or shared memory */
}

static const char *inet_protocol(const struct kt_socket *socket)
{
	if (socket->type == SOCK_RAW)
		return "raw";
	switch (socket->protocol) {
	case IPPROTO_TCP:
	case IPPROTO_MPTCP:
		return "tcp";
	case IPPROTO_UDP:
		return "udp";
	case IPPROTO_SCTP:
		return "sctp";
	default:
		return "ip";
	}
}

static void format_inet(const struct kt_socket *socket, struct buffer *text)
{
	const struct in6_addr *whole = (const void *)socket->address;
	bool is_mapped = IN6_IS_ADDR_V4MAPPED(whole);
	int family = is_mapped ? AF_INET : socket->family;
	char address[INET6_ADDRSTRLEN];

	buffer_puts(text, inet_protocol(socket));
	if (socket->port && socket->type != SOCK_RAW &&
	    inet_ntop(family, &whole->s6_addr32[is_mapped ? 3 : 0], address, sizeof(address)))
		buffer_printf(text, family == AF_INET ? " %s:%u" : " [%s]:%u", address,
			      ntohs(socket->port));
}

/* An abstract name begins with a NUL. */
static void format_unix(const struct kt_socket *socket, struct buffer *text)
{
	const char *path = (const char *)socket->address;

	buffer_puts(text, "unix");
	if (path[0] || path[1])
		buffer_printf(text, " %c%.*s", path[0] ?: '@', (int)sizeof(socket->address) - 1,
			      path + 1);
}

static void format_socket(const struct kt_socket *socket, struct buffer *text)
{
	static const char *const families[] = {
		[AF_NETLINK] = "netlink", [AF_PACKET] = "packet", [AF_VSOCK] = "vsock"
	};

	if (socket->family == AF_INET || socket->family == AF_INET6)
		format_inet(socket, text);
	else if (socket->family == AF_UNIX)
		format_unix(socket, text);
	else if (socket->family < ARRAY_SIZE(families) && families[socket->family])
		buffer_puts(text, families[socket->family]);
	else
		buffer_puts(text, "socket");
}

void name_format(const struct kt_name_message *message, size_t size, const char *parent,
		 struct buffer *text)
{
	AUTO_BUFFER struct buffer bytes = {};

	size -= offsetof(struct kt_name_message, text);
	buffer_add(&bytes, message->text, size);
	buffer_add(&bytes, "", 1);
	if (message->form == KT_FORM_CUT_COMPONENTS)
		buffer_puts(text, MARKER_CUT);
	if (message->form == KT_FORM_SOCKET)
		format_socket(&message->socket, text);
	else if (message->form == KT_FORM_PATHLESS)
		format_pathless(bytes.text, bytes.text + strlen(bytes.text) + 1, text);
	else if (message->form <= KT_FORM_CUT_COMPONENTS)
		format_components(bytes.text, size, text);
	else
		format_argument(parent, bytes.text, text);
	if (!text->len)
		buffer_putc(text, '/');
	if (message->form == KT_FORM_CUT_ARGUMENT)
		buffer_puts(text, MARKER_CUT);
}
