#!/bin/sh
for region in north south west; do
    total=0
    while IFS=, read -r name sold; do
        [ "$name" = "$region" ] && total=$((total + sold))
    done <data/sales.csv
    echo "$region,$total"
done >figures.csv
echo "figures.csv has a region and its total on each line."
