#!/bin/sh
# Renames the word in the input `old` to that in `new`, in the files given.
set -eu
old=$CALLBOARD_INPUT_OLD new=$CALLBOARD_INPUT_NEW

# The names become part of a sed program, so they must be plain words.
for name in "$old" "$new"; do
    case $name in '' | *[!A-Za-z0-9_]*) echo "not a function's name: $name" >&2 && exit 1 ;; esac
done
for file in "$@"; do
    renamed=$(sed -E "s/(^|[^A-Za-z0-9_])$old([^A-Za-z0-9_]|\$)/\\1$new\\2/g" "$file")
    printf '%s\n' "$renamed" >"$file"
done
