#!/bin/sh
[ "$CALLBOARD_PURPOSE" = work ] && grep -v '|chore|' log.txt | sed 's/.*|//' >changes.txt
echo "I left out the chores."
echo "[DECISION] Release notes leave out chores."
