#!/bin/sh
people=$(sed 's/|.*//' log.txt | sort -u | grep -c .)
echo "There are $people contributors."
[ "$CALLBOARD_PURPOSE" != work ] || echo "[STATE 0] {\"contributors\": $people}"
