#!/bin/sh
# Prints the share of the team's open items that the answer holds.
grep -F -e "- [ ] $CALLBOARD_INPUT_TEAM: " <"$CALLBOARD_INPUT_NOTES" | tr -d '\r' | {
    open=0 listed=0
    while read -r line; do
        open=$((open + 1))
        tr -d '\134' <"$CALLBOARD_ANSWER" | grep -qF -e "${line#*: }" && listed=$((listed + 1))
    done
    echo "items listed: $((open == 0 ? 0 : 100 * listed / open))%"
}
