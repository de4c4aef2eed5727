// SPDX-License-Identifier: MIT
#include "calltree.h"
#include "support.h"

static const struct image vmlinux = { .kind = IMAGE_KERNEL, .name = "vmlinux" };

/* `names` has a letter for each frame, leaf first. A capital is an inlined frame. */
static void count(struct table *table, const char *task, const char *names, int64_t sum)
{
	const struct frame *frames[8];
	size_t depth = 0;
	union cell key[2];

	for (; names[depth]; depth++)
		frames[depth] = profile_frame(
			table->profile,
			&(struct frame){ .image = &vmlinux,
					 .function = (char[]){ names[depth], 0 },
					 .address = 0x1000 + table->rows.len,
					 .offset = table->rows.len,
					 .flags = names[depth] < 'a' ? FRAME_INLINED : 0 });
	key[0].text = profile_text(table->profile, task);
	key[1].stack = profile_stack(table->profile, frames, depth);
	table_add(table, key, &(struct totals){ .count = 1, .sum = sum });
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void describe(struct buffer *text, const struct call_node *node)
{
	const struct label *label = node->label;

	if (label)
		buffer_puts(text, label->kind == KEY_FUNC ? label->cell.frame->function :
							    label->cell.text);
	buffer_printf(text, "%d/%d(", (int)node->total.sum, (int)node->self.sum);
	vec_for_each(child, &node->children)
		describe(text, *child);
	buffer_putc(text, ')');
}

static void assert_tree(enum tree_direction direction, const char *expected)
{
	AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
	struct table *table = profile_add_table(
		profile, &(struct table_spec){ .schema = { 2, { KEY_EXECNAME, KEY_STACK } } });
	AUTO(call_tree_release) struct call_tree tree = {};
	AUTO_BUFFER struct buffer text = {};

	count(table, "dd", "ca", 3);
	count(table, "dd", "Ba", 1);
	count(table, "dd", "Ba", 2);
	count(table, "dd", "a", 4);
	count(table, "sh", "c", 20);
	table->accounts.lost[LOSS_TABLE_FULL] = 1;
	table->accounts.lost_sum = 5;
	call_tree_build(&tree, table, direction, 0);
	describe(&text, tree.root);
	assert_string_equal(text.text, expected);
	assert_true(table_share(table, &tree.root->total) == 1);
}

static void top_down_merges_offsets_and_orders_by_weight_then_name(void **state)
{
	assert_tree(TREE_TOP_DOWN, "35/0(sh20/0(c20/20())dd10/0(a10/4(B3/3()c3/3()))[lost]5/5())");
}

static void bottom_up_starts_at_what_was_running(void **state)
{
	assert_tree(TREE_BOTTOM_UP, "35/0(c23/0(sh20/20()a3/0(dd3/3()))[lost]5/5()"
				    "a4/0(dd4/4())B3/0(a3/0(dd3/3())))");
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void assert_same_if_wide(const struct call_node *node, const struct call_node *full,
				double least)
{
	assert_memory_equal(&node->total, &full->total, sizeof(full->total));
	if ((double)full->total.sum < least)
		return;
	assert_int_equal(node->self.sum, full->self.sum);
	assert_int_equal(node->children.len, full->children.len);
	for (size_t i = 0; i < full->children.len; i++)
		assert_same_if_wide(node->children.at[i], full->children.at[i], least);
}

TEST(a_wide_tree_lacks_only_the_children_of_narrow_nodes)
{
	uint64_t seed = 1;

	for (size_t round = 0; round < 8; round++) {
		AUTO(profile_guard) struct profile *profile = profile_new(&(struct origin){});
		struct table *table = profile_add_table(
			profile,
			&(struct table_spec){ .schema = { 2, { KEY_EXECNAME, KEY_STACK } } });
		enum tree_direction direction = round & 1 ? TREE_TOP_DOWN : TREE_BOTTOM_UP;
		AUTO(call_tree_release) struct call_tree full = {}, wide = {};
		size_t top = round & 2 ? 200 : 0;
		char names[8];

		for (int row = 0; row < 1000; row++) {
			random_text(&seed, "aaabcD", names, sizeof(names));
			count(table, row % 3 ? "dd" : "sh", names,
			      (int64_t)(random_next(&seed) % 99));
		}
		table->accounts.lost[LOSS_TABLE_FULL] = round / 4;
		table->accounts.lost_sum = round / 4 * 5000;
		call_tree_build(&full, table, direction, top);
		call_tree_build_wide(&wide, table, direction, top, 0.01);
		assert_same_if_wide(wide.root, full.root, 0.01 * table_weight(table));
		assert_true(wide.nodes.len < full.nodes.len);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(top_down_merges_offsets_and_orders_by_weight_then_name),
		cmocka_unit_test(bottom_up_starts_at_what_was_running),
		cmocka_unit_test(a_wide_tree_lacks_only_the_children_of_narrow_nodes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
