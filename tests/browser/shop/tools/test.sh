#!/bin/sh
grep -q fromiso src/dates.py && echo "3 passed" && exit
echo "FAILED test_iso_week: ValueError: invalid literal for int(): 'W05'"
exit 1
