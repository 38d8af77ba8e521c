#!/bin/sh
# Prints the share of the files given that no longer mention the input `old`.
clean=0
for file in "$@"; do
    grep -qwF -e "$CALLBOARD_INPUT_OLD" "$file" || clean=$((clean + 1))
done
echo "files free of the old name: $((100 * clean / $#))%"
