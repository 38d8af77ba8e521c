#!/bin/sh
test "$(sh receipt.sh 250 1999)" = "\$22.49" && test "$(sh receipt.sh)" = "\$0.00"
