#!/bin/sh
# Prints the open items of the input `team`, in the file that the input `notes` names, as JSON.
printf '{"items": ['
grep -F -e "- [ ] $CALLBOARD_INPUT_TEAM: " <"$CALLBOARD_INPUT_NOTES" |
    sed -e 's/^[^:]*: //' -e 's/["\\]/\\&/g' -e 's/.*/"&"/' -e '$!s/$/, /' | tr -d '\r\n'
echo ']}'
