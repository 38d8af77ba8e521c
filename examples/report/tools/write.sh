#!/bin/sh
# The prompt is on stdin, with the answers of the steps that this one needs.
{
    printf '# Sales\n\n%s\n\n' "$(grep '^The .* sold the most')"
    sed 's/^/    /' chart.txt
} >REPORT.md
echo "The report is in REPORT.md."
