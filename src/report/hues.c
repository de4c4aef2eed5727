// SPDX-License-Identifier: MIT
/* The colours of a flame graph, on the page and in the picture alike. */
#include "flame.h"

const struct hue_info *hue_info(enum hue hue)
{
	static const struct hue_info hues[HUES] = {
		[HUE_KERNEL] = { "kernel", "kernel", 0xf9ae6c },
		[HUE_MODULE] = { "module", "module", 0x84d291 },
		[HUE_USER] = { "user", "user", 0x8ec3f1 },
		[HUE_INLINED] = { "inlined", "inlined", 0xf7e082 },
		[HUE_GENERATED] = { "generated", "BPF or JIT", 0xd1aeea },
		[HUE_KERNEL_OFF_CPU] = { "kernel-off", "kernel, off CPU", 0x6cc6c0 },
		[HUE_USER_OFF_CPU] = { "user-off", "user, off CPU", 0xbce6e2 },
		[HUE_WAKER] = { "waker", "waker", 0xf2b5dd },
		[HUE_LOST] = { "lost", "lost", 0xf08992 },
		[HUE_OTHER] = { "other", NULL, 0xd4d8de },
	};

	return &hues[hue];
}

enum hue hue_of(const struct label *label)
{
	const struct frame *frame = label->cell.frame;

	if (label->is_of_waker || label->kind == KEY_WAKER || label->kind == KEY_WTID)
		return HUE_WAKER;
	if (key_info(label->kind)->type != CELL_FRAME)
		return HUE_OTHER;
	if (frame_is_marker(frame, MARKER_LOST))
		return HUE_LOST;
	if (frame_is_outside_kernel(frame))
		return HUE_USER;
	if (frame->flags & FRAME_INLINED)
		return HUE_INLINED;
	if (!frame->image)
		return HUE_OTHER;
	switch (frame->image->kind) {
	case IMAGE_KERNEL:
		return HUE_KERNEL;
	case IMAGE_MODULE:
		return HUE_MODULE;
	case IMAGE_USER:
		return HUE_USER;
	default:
		return HUE_GENERATED;
	}
}

enum hue hue_off_cpu(const struct label *label)
{
	enum hue hue = hue_of(label);
	const struct image *image;

	if (hue >= HUE_WAKER)
		return hue;
	image = label->cell.frame->image;
	return !image || image->kind == IMAGE_USER ? HUE_USER_OFF_CPU : HUE_KERNEL_OFF_CPU;
}
