// SPDX-License-Identifier: MIT
/* $1, $$1, $target and their kin. Each becomes one token, so an argument cannot change the syntax. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"

static const char *argument(struct script *script, const struct token *token, size_t number,
			    bool is_string)
{
	const text_list *arguments = &script->request.arguments;

	if (!number)
		return script->sources.at[0].path ?: "ktally";
	if (number <= arguments->len) {
		script->argument_is_used[number - 1] = true;
		return arguments->at[number - 1];
	}
	if (!script->settings.defaultargs)
		refuse(script, token->start,
		       "Give it after the program, or make it optional with -x defaultargs.",
		       "the program needs argument %zu", number);
	return is_string ? "" : "0";
}

static const char *named_macro(struct script *script, const struct token *token, const char *name)
{
	const struct {
		const char *name;
		long long value;
	} macros[] = {
		{ "target", script->request.target },
		{ "pid", getpid() },
		{ "ppid", getppid() },
		{ "uid", getuid() },
		{ "gid", getgid() },
	};

	if (!strcmp(name, "target") && !script->request.target)
		refuse(script, token->start,
		       "Name a process with -p PID, or run one with -c 'COMMAND'.",
		       "$target has no value");
	for (size_t i = 0; i < ARRAY_SIZE(macros); i++) {
		if (!strcmp(name, macros[i].name))
			return script_text(script, "%lld", macros[i].value);
	}
	refuse(script, token->start,
	       "The macros are $1, $$1, $target, $pid, $ppid, $uid and $gid. A variable has no $.",
	       "unknown macro '$%s'", name);
	return "0";
}

void read_macro(struct script *script, struct token *token)
{
	bool is_string = token->start[1] == '$';
	const char *start = token->start + 1 + is_string, *name, *value;
	size_t digits = strspn(start, DIGITS), length;

	token->end = start + (digits ?: strspn(start, "abcdefghijklmnopqrstuvwxyz_"));
	name = arena_text(&script->arena, start, token->end - start);
	value = digits ? argument(script, token, strtoull(name, NULL, 10), is_string) :
			 named_macro(script, token, name);
	length = strlen(value);
	token->kind = TOKEN_STRING;
	token->text = value;
	if (is_string)
		return;
	if (length >= 2 && *value == '"' && value[length - 1] == '"')
		token->text = arena_text(&script->arena, value + 1, length - 2);
	else if (!read_integer(value + (*value == '-'), token))
		refuse(script, token->start,
		       script_text(script, "For the argument as a string, write $$%s.", name),
		       "$%s is '%s', which is not an integer", name, value);
	else if (*value == '-')
		token->number = (int64_t)(0 - (uint64_t)token->number);
}

void check_arguments_are_used(struct script *script)
{
	const text_list *arguments = &script->request.arguments;

	for (size_t i = 0; i < arguments->len && !script->settings.argref; i++) {
		if (!script->argument_is_used[i])
			refuse(script, NULL,
			       "Put the whole program in single quotes, and a command after -c. "
			       "-x argref allows spare arguments.",
			       "unexpected argument '%s': the program never uses $%zu",
			       arguments->at[i], i + 1);
	}
}
