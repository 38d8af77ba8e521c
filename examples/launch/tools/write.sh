#!/bin/sh
if [ "$CALLBOARD_PURPOSE" = reply ]; then
    echo "Yes: $(grep legacy NOTES.md)"
    exit
fi
if [ -e NOTES.md ]; then
    printf '# Release 1.4\n\n%s\n\n%s\n' "$(grep ^Thanks NOTES.md)" "$(grep '^- ' NOTES.md)" >NOTES.md
    echo "The thanks now come first."
    exit
fi
# The prompt, on stdin, shows the shared state.
people=$(sed -n 's/^{"contributors":\([0-9]*\)}$/\1/p')
{
    printf '# Release 1.4\n\n'
    sed 's/^/- /' changes.txt
    printf '\nThanks to our %s contributors.\n' "$people"
} >NOTES.md
echo "[DELIVERABLE] NOTES.md"
