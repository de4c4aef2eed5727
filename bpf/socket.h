/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Names a socket by its server's address, since the client's port is new each time. */
#ifndef KTALLY_BPF_SOCKET_H
#define KTALLY_BPF_SOCKET_H

#include "name.h"

#define FIRST_EPHEMERAL_PORT 32768
#define LONGEST_SOCKADDR 110 /* a sockaddr_un */
#define PORT(big_endian) __builtin_bswap16(big_endian)

static __always_inline bool chose_port(struct sock *sock)
{
	return BPF_CORE_READ_BITFIELD_PROBED(sock, sk_userlocks) & SOCK_BINDPORT_LOCK;
}

/* An accepted socket keeps its listener's backlog. Where that is 0, the ports' ranges tell. */
static __always_inline bool is_server(struct sock *sock, __be16 local, __be16 remote)
{
	if (BPF_CORE_READ(sock, sk_max_ack_backlog))
		return true;
	if (!remote)
		return chose_port(sock);
	return PORT(local) < FIRST_EPHEMERAL_PORT && PORT(remote) >= FIRST_EPHEMERAL_PORT;
}

static __always_inline void describe_inet(struct kt_socket *to, struct sock *sock)
{
	__be16 local = BPF_CORE_READ((struct inet_sock *)sock, inet_sport);
	__be16 remote = BPF_CORE_READ(sock, __sk_common.skc_dport);
	bool is_local = is_server(sock, local, remote);
	struct sock_common *common = &sock->__sk_common;

	to->port = is_local ? local : remote;
	if (to->port)
		to->side = is_local ? KT_SERVER : KT_CLIENT;
	if (to->port && to->family == AF_INET)
		bpf_probe_read_kernel(to->address, sizeof(__be32),
				      is_local ? &common->skc_rcv_saddr : &common->skc_daddr);
	else if (to->port && bpf_core_field_exists(common->skc_v6_daddr))
		bpf_probe_read_kernel(to->address, sizeof(struct in6_addr),
				      is_local ? &common->skc_v6_rcv_saddr : &common->skc_v6_daddr);
}

static __always_inline void describe_unix(struct kt_socket *to, struct unix_sock *sock)
{
	struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(sock, peer);
	struct unix_address *address = BPF_CORE_READ(peer, addr), *own = BPF_CORE_READ(sock, addr);
	__u64 size;

	/* A client may have a name too, but a server's is shared with its listener. */
	if (BPF_CORE_READ(own, refcnt.refs.counter) > BPF_CORE_READ(address, refcnt.refs.counter))
		address = own;
	if (address)
		to->side = address == own ? KT_SERVER : KT_CLIENT;
	size = (__u64)BPF_CORE_READ(address, len) - sizeof(to->family);
	keep_in_register(size);
	if (size <= sizeof(to->address))
		bpf_probe_read_kernel(to->address, size,
				      (void *)address + sizeof(to->family) +
					      bpf_core_field_offset(struct unix_address, name));
}

/* From a sockaddr: a socket that failed to connect keeps no trace of where it tried. */
static __always_inline bool describe_given(struct kt_socket *to, const void *given, __u64 size)
{
	__u16 head[2];

	if (bpf_probe_read_user(head, sizeof(head), given) || head[0] != to->family)
		return false;
	size -= sizeof(to->family);
	keep_in_register(size);
	if (to->family == AF_UNIX)
		return size <= LONGEST_SOCKADDR &&
		       !bpf_probe_read_user(to->address, size, given + sizeof(to->family));
	to->port = head[1];
	if (to->family == AF_INET)
		return !bpf_probe_read_user(to->address, sizeof(__be32), given + 4);
	return to->family == AF_INET6 &&
	       !bpf_probe_read_user(to->address, sizeof(struct in6_addr), given + 8);
}

static __always_inline bool is_reply(const struct kt_socket *to, struct sock *sock)
{
	return to->type == SOCK_DGRAM && PORT(to->port) >= FIRST_EPHEMERAL_PORT && chose_port(sock);
}

GLOBAL_FUNCTION int draft_socket(__u32 index, __u64 socket, __u64 given, __u32 size, __u32 side)
{
	struct draft *draft = draft_at(index);
	struct kt_socket *to;
	struct sock *sock;

	if (!draft)
		return 0;
	to = &draft->message.socket;
	__builtin_memset(draft->message.words, 0, sizeof(*to));
	draft->length = sizeof(*to);
	sock = BPF_CORE_READ((struct socket *)socket, sk);
	to->family = BPF_CORE_READ(sock, __sk_common.skc_family);
	to->protocol = BPF_CORE_READ(sock, sk_protocol);
	to->type = BPF_CORE_READ(sock, sk_type);
	if (given && describe_given(to, (void *)given, size) && !is_reply(to, sock)) {
		to->side = side;
		return 0;
	}
	if (to->family == AF_INET || to->family == AF_INET6)
		describe_inet(to, sock);
	else if (to->family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		describe_unix(to, (struct unix_sock *)sock);
	return 0;
}

/* `given` is the address of a sockaddr in user memory, or 0. `side` is what that implies. */
static __always_inline __u64 name_socket(__u32 index, struct socket *socket, __u64 given,
					 __u32 size, enum kt_side side)
{
	draft_socket(index, (__u64)socket, given, size, side);
	return finish_name(index, KT_FORM_SOCKET, 0);
}

#endif
