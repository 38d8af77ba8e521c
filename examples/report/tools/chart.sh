#!/bin/sh
while IFS=, read -r region total; do
    printf '%-6s%s\n' "$region" "$(yes '#' | head -n "$total" | tr -d '\n')"
done <figures.csv >chart.txt
