/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Names open files, and remembers their names for a moment: to climb a path takes a microsecond. */
#ifndef KTALLY_BPF_FILE_H
#define KTALLY_BPF_FILE_H

#include "path.h"
#include "regs.h"
#include "socket.h"

#define REMEMBERED_BITS 24 /* of the time: so for 17 ms, a folder that was moved has its old name */

static __always_inline struct fs_struct *subject_fs(void)
{
	struct task_struct *task = subject();

	return BPF_CORE_READ(task, fs);
}

static __always_inline struct place subject_root(void)
{
	struct fs_struct *fs;

	if (HAS_TYPED_SUBJECT) {
		fs = bpf_get_current_task_btf()->fs;
		return (struct place){ untyped(fs->root.mnt), untyped(fs->root.dentry) };
	}
	fs = subject_fs();
	return read_place(&fs->root);
}

/* The open file, or NULL. */
static __always_inline struct file *file_of(__u32 descriptor)
{
	struct task_struct *task;
	struct fdtable *table;

	if (HAS_TYPED_SUBJECT) {
		table = bpf_get_current_task_btf()->files->fdt;
		return descriptor < table->max_fds ?
			       (void *)read_word(untyped(table->fd), descriptor) :
			       NULL;
	}
	task = subject();
	table = BPF_CORE_READ(task, files, fdt);
	if (descriptor >= BPF_CORE_READ(table, max_fds))
		return NULL;
	return (void *)read_word(BPF_CORE_READ(table, fd), descriptor);
}

static __always_inline struct socket *socket_of(struct file *file)
{
	return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFSOCK ?
		       BPF_CORE_READ(file, private_data) :
		       NULL;
}

/* Dentries and inodes are both used again, but not with the same name and generation or number. */
static __always_inline __u64 identify(const struct draft *draft, __u64 now_ns)
{
	__u64 hash = kt_hash_word(now_ns >> REMEMBERED_BITS, (__u64)draft->root.dentry);
	struct dentry *dentry = draft->at.dentry;
	__u64 name_and_inode[2];
	struct inode *inode;

	READ_PAIR(dentry, d_name.hash_len, d_inode, 2, name_and_inode);
	inode = (struct inode *)name_and_inode[1];
	hash = kt_hash_word(hash, (__u64)draft->root.mount);
	hash = kt_hash_word(hash, (__u64)draft->at.mount);
	hash = kt_hash_word(hash, (__u64)dentry);
	hash = kt_hash_word(hash, name_and_inode[0]);
	return kt_hash_word(hash,
			    BPF_CORE_READ(inode, i_generation) ?: BPF_CORE_READ(inode, i_ino));
}

static __always_inline bool keeps_its_address(struct socket *socket)
{
	return BPF_CORE_READ(socket, type) != SOCK_DGRAM &&
	       (int)BPF_CORE_READ(socket, state) == SS_CONNECTED;
}

/* Of an open file; or with 0, of the subject's working folder. */
GLOBAL_FUNCTION long name_file(__u32 index, __u64 address, __u64 now_ns)
{
	struct file *file = (struct file *)address;
	struct kt_names *caches = name_caches();
	struct draft *draft = draft_at(index);
	struct kt_known_file *known;
	struct socket *socket;
	struct fs_struct *fs;
	__u64 identity, id;

	if (!draft || !caches)
		return KT_NAME_LOST;
	fs = file ? NULL : subject_fs();
	draft->at = read_place(file ? &file->f_path : &fs->pwd);
	draft->root = subject_root();
	identity = identify(draft, now_ns);
	known = &caches->files[identity % KT_KNOWN_FILES];
	id = READ_ONCE(known->id);
	if (READ_ONCE(known->check) == (identity ^ id))
		return (long)id;

	socket = socket_of(file);
	id = socket ? name_socket(index, socket, 0, 0, KT_NO_SIDE) : name_place(index, draft);
	if (id != KT_NAME_LOST && (!socket || keeps_its_address(socket)))
		*known = (struct kt_known_file){ identity ^ id, id };
	return (long)id;
}

#endif
