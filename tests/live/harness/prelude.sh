# shellcheck shell=sh
# Comes before every test script. A command that fails ends the script, with its status.
set -eu

# await COMMAND...: polls until it succeeds. The test's timeout bounds the wait.
await() {
	until "$@"; do
		sleep 0.02
	done
}

has_state() { # LETTER PID
	grep -qs "^State:.$1" "/proc/$2/status"
}

has_exited() { # PID
	[ ! -e "/proc/$1" ] || has_state Z "$1"
}

# is_blocked TID: its state changes before it leaves the CPU, but this file waits until it has.
is_blocked() {
	grep -qsv running "/proc/$1/syscall"
}

is_in_nanosleep() { # TID
	grep -qs nanosleep "/proc/$1/stack" && is_blocked "$1"
}

has_lines() { # COUNT FILE
	[ -e "$2" ] && [ "$(wc -l <"$2")" -ge "$1" ]
}

# start_stopped COMMAND...: starts a workload that stops itself, and waits until it has.
# Its pid is then $!.
start_stopped() {
	"$@" &
	await has_state T $!
}

# resume PID...: lets stopped workloads run to their end.
resume() {
	kill -CONT "$@"
	wait "$@"
}

# start_ktally ARG...: starts ktally in the background, and waits until it is sampling.
# Its pid is then $ktally, and its stderr is in the file $ktally_log until wait_ktally.
start_ktally() {
	ktally_log=$TMPDIR/ktally.log
	: >"$ktally_log"
	case $1 in
	syscalls) shift && set -- syscalls -v "$@" ;;
	*) set -- -v "$@" ;;
	esac
	default_signals ktally "$@" 2>>"$ktally_log" &
	ktally=$!
	until grep -q "sampling has begun" "$ktally_log"; do
		if has_exited "$ktally" && ! grep -q "sampling has begun" "$ktally_log"; then
			wait_ktally
			exit 125
		fi
		sleep 0.02
	done
}

# wait_ktally: waits for it to end. Passes on its status, and its stderr less libbpf's log.
wait_ktally() {
	ktally_status=0
	wait "$ktally" || ktally_status=$?
	grep -v "libbpf: " "$ktally_log" >&2 || :
	return "$ktally_status"
}

# stop_ktally [SIGNAL]: ends the run, with SIGINT unless told otherwise.
stop_ktally() {
	kill "-${1:-INT}" "$ktally"
	wait_ktally
}

# trace_bpf STRACE_ARG...: lists a command's bpf() calls in the file "calls". On one CPU, one thread
# loads every program, so the calls keep their numbers from run to run.
trace_bpf() {
	taskset -c "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" \
		strace -o calls -e trace=bpf "$@"
}

# take_precedence: the script's processes get a CPU when they want one, however busy the machine is.
# A nice value will not do: a thread that wakes would still wait for the end of another's slice.
take_precedence() {
	chrt --rr --pid 1 $$ || echo "no real-time priority: this test needs an idle machine" >&2
}

# set_sysctl NAME VALUE: for guests. The old value returns when the script ends.
set_sysctl() {
	at_exit "sysctl -qw $1=$(sysctl -n "$1")"
	sysctl -qw "$1=$2"
}

# load_module FILE [PARAMETER...]: for guests. It is unloaded when the script ends.
load_module() {
	insmod "$@"
	at_exit "rmmod $(basename "$1" .ko)"
}

# at_exit COMMAND: runs it when the script ends, the latest first.
at_exit() {
	exit_commands="$1 || :; ${exit_commands:-}"
	trap 'eval "$exit_commands"' EXIT
}
