/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The path of a dentry, as the subject sees it. No tracepoint's program may call bpf_d_path(). */
#ifndef KTALLY_BPF_PATH_H
#define KTALLY_BPF_PATH_H

#include "name.h"
#include "task.h"

#define STRIDE_OF_CLIMB 16 /* its square is the most folders and mounts in a path */

enum climb {
	CLIMBING,
	AT_ROOT,
	CUT_SHORT,
};

/* Reads two words. A call costs far more than its bytes, so if they are near, one reads both. */
#define READ_PAIR(pointer, first, second, words_apart, pair)                                    \
	do {                                                                                    \
		__u64 words_[(words_apart) + 1];                                                \
                                                                                                \
		if (bpf_core_field_offset((pointer)->second) -                                  \
			    bpf_core_field_offset((pointer)->first) ==                          \
		    (words_apart) * sizeof(__u64)) {                                            \
			bpf_core_read(words_, sizeof(words_), &(pointer)->first);               \
		} else {                                                                        \
			bpf_core_read(&words_[0], sizeof(__u64), &(pointer)->first);            \
			bpf_core_read(&words_[words_apart], sizeof(__u64), &(pointer)->second); \
		}                                                                               \
		(pair)[0] = words_[0];                                                          \
		(pair)[1] = words_[words_apart];                                                \
	} while (0)

static __always_inline struct place read_place(const struct path *path)
{
	__u64 pair[2];

	READ_PAIR(path, mnt, dentry, 1, pair);
	return (struct place){ (struct vfsmount *)pair[0], (struct dentry *)pair[1] };
}

/* A file that is outside the subject's root ends at the top of its own tree of mounts. */
static __always_inline enum climb leave_mount(struct draft *draft)
{
	struct mount *mount = holder_of(draft->at.mount, struct mount, mnt);
	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

	draft->at = (struct place){ (void *)parent + bpf_core_field_offset(struct mount, mnt),
				    BPF_CORE_READ(mount, mnt_mountpoint) };
	return parent == mount ? AT_ROOT : CLIMBING;
}

/* One step up. If that passes a name, and not a mount, `named` gets its dentry. */
static __always_inline enum climb climb(struct draft *draft, struct dentry **named)
{
	struct vfsmount *mount = draft->at.mount;
	struct dentry *dentry = draft->at.dentry;

	if (dentry == draft->root.dentry && mount == draft->root.mount)
		return AT_ROOT;
	if (dentry == BPF_CORE_READ(mount, mnt_root))
		return leave_mount(draft);
	draft->at.dentry = BPF_CORE_READ(dentry, d_parent);
	if (draft->at.dentry == dentry)
		return CUT_SHORT;
	*named = dentry;
	return CLIMBING;
}

GLOBAL_FUNCTION int climb_path(__u32 index)
{
	struct draft *draft = draft_at(index);
	struct dentry *dentry = NULL;
	int progress;

	if (!draft)
		return CUT_SHORT;
	progress = climb(draft, &dentry);
	return dentry && !add_text(draft, BPF_CORE_READ(dentry, d_name.name)) ? CUT_SHORT :
										progress;
}

GLOBAL_FUNCTION int climb_stride(__u32 index)
{
	int progress = CLIMBING;

#pragma nounroll
	for (int i = 0; i < STRIDE_OF_CLIMB && progress == CLIMBING; i++)
		progress = climb_path(index);
	return progress;
}

/* Of `draft->at`, from `draft->root`. */
static __always_inline __u64 name_place(__u32 index, struct draft *draft)
{
	struct vfsmount *mount = draft->at.mount;
	struct dentry *dentry = draft->at.dentry;
	int progress = CLIMBING;

	draft->length = 0;
	/* A pipe, an eventfd or a memfd is in no folder. */
	if (dentry == BPF_CORE_READ(dentry, d_parent) && dentry != BPF_CORE_READ(mount, mnt_root)) {
		add_text(draft, BPF_CORE_READ(dentry, d_name.name));
		add_text(draft, BPF_CORE_READ(dentry, d_sb, s_type, name));
		return finish_name(index, KT_FORM_PATHLESS, 0);
	}
#pragma nounroll
	for (int i = 0; i < STRIDE_OF_CLIMB && progress == CLIMBING; i++)
		progress = climb_stride(index);
	return finish_name(index, progress == AT_ROOT ? KT_FORM_COMPONENTS : KT_FORM_CUT_COMPONENTS,
			   0);
}

#endif
