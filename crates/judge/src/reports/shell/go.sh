# shellcheck shell=sh disable=SC2154
# Runs `go test` with -json, and prints what it would have printed without. cb_go_filter names the selected tests.

# Our flags go after `test`, and after -C, which must be the first flag.
cb_at=0
cb_found=
cb_style=plain
cb_previous=
for cb_word; do
    if [ -z "$cb_found" ]; then
        case $cb_previous:$cb_word in
        -C:* | *:-C | *:-C=*) ;;
        *:test) cb_found=just ;;
        *) exec go "$@" ;;
        esac
        cb_at=$((cb_at + 1))
    elif [ "$cb_found" = just ]; then
        case $cb_previous:$cb_word in
        -C:* | *:-C | *:-C=*) cb_at=$((cb_at + 1)) ;;
        *) cb_found=yes ;;
        esac
    fi
    cb_previous=$cb_word
done
[ -n "$cb_found" ] || exec go "$@"

cb_count=-count=1
# shellcheck disable=SC2086
for cb_word in ${GOFLAGS-} "$@"; do
    cb_word=${cb_word#-}
    case -${cb_word#-} in
    -args) break ;;
    -c | -n | -h | -help | -list | -list=* | -fuzz | -fuzz=*) exec go "$@" ;;
    -json | -json=true) cb_style=json ;;
    -v | -v=true | -test.v) [ "$cb_style" = json ] || cb_style=verbose ;;
    -run | -run=* | -test.run | -test.run=*) cb_go_filter= ;;
    -count | -count=*) cb_count= ;;
    esac
done

system awk '' 2>/dev/null </dev/null || exec go "$@"
start_run go || exec go "$@"

cb_index=0
for cb_word; do
    shift
    cb_index=$((cb_index + 1))
    case $cb_word in
    -failfast | --failfast | -failfast=* | -test.failfast) ;;
    *) set -- "$@" "$cb_word" ;;
    esac
    # With -count, Go does not answer from its cache.
    [ "$cb_index" != "$cb_at" ] ||
        set -- "$@" -json -failfast=false ${cb_count:+"$cb_count"} ${cb_go_filter:+"-run=$cb_go_filter"}
done

{
    go "$@"
    echo "$?" >"$cb_run.status"
} | (
    export LC_ALL=C CALLBOARD_COPY="$cb_run.out"
    system awk -v style="$cb_style" -f "$cb_tools/go.awk"
)
read -r cb_status <"$cb_run.status"
finish_run "${cb_status:-1}"
