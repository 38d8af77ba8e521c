#!/bin/sh
# Stands in for the model that would plan, review and reply.
case $CALLBOARD_PURPOSE in
plan)
    # Work that was sent back is in the checkout, and the next plan builds on it.
    if [ -e NOTES.md ]; then
        printf 'final = "revise"\n[steps.revise]\ntask = "Put the thanks first"\nposition = "writer"\ncheck = "notes"\n'
        exit
    fi
    cat <<'PLAN'
final = "notes"

[steps.changes]
task = "List the changes that users will notice, in changes.txt"
position = "dev"
check = "changes"

[steps.people]
task = "Count the contributors, and put the number in the shared state"
position = "researcher"

[steps.notes]
task = "Write NOTES.md"
position = "writer"
needs = ["changes", "people"]
check = "notes"
PLAN
    ;;
review) echo "NOTES.md lists $(grep -c '^- ' NOTES.md) changes and thanks the contributors. I would accept it." ;;
*) echo "The notes are in NOTES.md." ;;
esac
