# shellcheck shell=sh disable=SC2154,SC2034
# The start of every shim. Callboard puts these variables before it: cb_program, cb_folder (which holds only this
# shim), cb_tools, cb_results, and cb_narrowed (which is empty if all tests are to run). Every name has that prefix,
# since setting a variable that the check exports would change it for the tests.

# With its folder off PATH, the name finds the real program. A version manager's own shim, which searches PATH again,
# cannot come back here either.
cb_rest=$PATH:
cb_kept=
while [ -n "$cb_rest" ]; do
    cb_entry=${cb_rest%%:*}
    cb_rest=${cb_rest#*:}
    [ "${cb_entry%/}" = "$cb_folder" ] || cb_kept=$cb_kept$cb_entry:
done
PATH=${cb_kept%:}

if ! command -v "$cb_program" >/dev/null 2>&1; then
    echo "sh: $cb_program: not found" >&2
    exit 127
fi

# A runner unsets the variable for its tests, so that what they start is left alone.
[ "${CALLBOARD_PROBE-}" = "$cb_tools/settings.json" ] || exec "$cb_program" "$@"

# Runs one of the system's own tools, also when PATH has very few.
system() (
    PATH=/usr/bin:/bin:$PATH
    exec "$@"
)

# Creates the next free N.run with the given lines, and sets `cb_run` to its path without the extension.
start_run() {
    [ -w "$cb_results" ] || return 1
    cb_number=0
    for cb_entry in "$cb_results"/*; do
        [ ! -e "$cb_entry" ] || cb_number=$((cb_number + 1))
    done
    until (set -C && printf '%s\n' "$@" >"$cb_results/$cb_number.run") 2>/dev/null; do
        [ -e "$cb_results/$cb_number.run" ] || return 1
        cb_number=$((cb_number + 1))
    done
    cb_run=$cb_results/$cb_number
    unset CALLBOARD_PROBE
}

# Exits as the runner did. A narrowed run exits with 0, so that the command goes on to its next runner.
finish_run() {
    echo "$1" >"$cb_run.status"
    [ -z "$cb_narrowed" ] || exit 0
    exit "$1"
}
