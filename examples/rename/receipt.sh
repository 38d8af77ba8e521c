#!/bin/sh
# Prints what a list of prices in cents comes to.

total() {
    cents=0
    for price in "$@"; do cents=$((cents + price)); done
    echo "$cents"
}

dollars() {
    printf '$%d.%02d\n' $(($1 / 100)) $(($1 % 100))
}

dollars "$(total "$@")"
