#!/bin/sh
most=0
while IFS=, read -r region total; do
    if [ "$total" -gt "$most" ]; then
        most=$total leader=$region
    fi
done <figures.csv
echo "The $leader sold the most: $most."
