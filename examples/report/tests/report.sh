#!/bin/sh
grep -q 'sold the most' REPORT.md && grep -q '####' REPORT.md
