#!/bin/sh
grep -q 'legacy flag' NOTES.md && grep -q '3 contributors' NOTES.md && ! grep -q linter NOTES.md
