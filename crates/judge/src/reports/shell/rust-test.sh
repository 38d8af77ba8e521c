# shellcheck shell=sh disable=SC2154
# Cargo starts each test binary through this, and rustdoc too. Callboard puts these before it: cb_role (binary or
# rustdoc), cb_narrowed, and the selected tests as cb_filters (one on each line) and cb_suites.
#
# Results come from libtest's --logfile, where nothing that a test prints can end up. Each process leaves the files
# N.ID.about, .log, .out, .err and .status.

cb_run=${CALLBOARD_RUST_RUN-}
cb_kind=${CALLBOARD_RUST_KIND-}
cb_rustdoc=${CALLBOARD_RUSTDOC:-rustdoc}

if [ "$cb_role" = rustdoc ]; then
    case " $* " in *" --test "*) ;; *) exec "$cb_rustdoc" "$@" ;; esac
    # Cargo hands our runner on to rustdoc. With any runner, rustdoc would run all merged doctests in one process.
    cb_held=
    for cb_word; do
        shift
        case $cb_held:$cb_word in
        :--test-runtool) cb_held=$cb_word && continue ;;
        --test-runtool:"${0%/*}/binary") ;;
        *) set -- "$@" ${cb_held:+"$cb_held"} "$cb_word" ;;
        esac
        cb_held=
    done
    set -- "$cb_rustdoc" "$@"
fi
[ -n "$cb_run" ] || exec "$@"
unset CALLBOARD_RUST_RUN CALLBOARD_RUST_KIND
if [ -n "${CALLBOARD_RUSTDOC-}" ]; then
    RUSTDOC=$CALLBOARD_RUSTDOC
    [ "$RUSTDOC" != rustdoc ] || unset RUSTDOC
    unset CALLBOARD_RUSTDOC
fi

system() (
    PATH=/usr/bin:/bin:$PATH
    exec "$@"
)

# macOS drops this variable as it starts a shell, and the tests of a procedural macro need it.
if [ -e /usr/lib/dyld ] && [ -z "${DYLD_FALLBACK_LIBRARY_PATH-}" ]; then
    cb_libraries=${NEXTEST_DYLD_FALLBACK_LIBRARY_PATH:-${1%/*}:${1%/*/*}:$(rustc --print target-libdir 2>/dev/null)}
    export DYLD_FALLBACK_LIBRARY_PATH="$cb_libraries:/usr/local/lib:/usr/lib"
fi

# libtest runs the tests that match any filter, so ours would widen one that the user gave.
cb_previous=
cb_source=
cb_listing=
cb_test=
cb_index=0
cb_argument=
for cb_word; do
    cb_index=$((cb_index + 1))
    if [ "$cb_role" = rustdoc ] && [ "$cb_argument" != --test-args ]; then
        case $cb_word in *.rs) cb_source=$cb_word ;; esac
    elif [ "$cb_index" != 1 ]; then
        case $cb_previous:$cb_word in
        *:--list) cb_listing=yes ;;
        --test-threads:* | --skip:* | --color:* | --format:* | -Z:* | *:-*) ;;
        *) cb_test=$cb_word ;;
        esac
        cb_previous=$cb_word
    fi
    cb_argument=$cb_word
done

if [ "$cb_role" = binary ]; then
    # The first line of the binary's dependency file lists its sources, with the crate's root first.
    [ ! -f "$1.d" ] || read -r cb_source <"$1.d"
    # A binary with a harness of its own may refuse --logfile, so libtest is recognised by two of its messages.
    system grep -qF 'RUST_TEST_THREADS is ' "$1" || cb_role=custom
    system grep -qF 'Write logs to the specified file' "$1" || cb_role=custom
fi

if [ -n "$cb_narrowed" ] && [ "$cb_role" = custom ]; then
    cb_root=${cb_source#*: }
    cb_root=${cb_root%%.rs*}
    case $cb_suites in *"${cb_root##*[/ ]}.rs"*) ;; *) exit 0 ;; esac
elif [ -n "$cb_narrowed" ] && [ -z "$cb_test" ]; then
    [ -n "$cb_filters" ] || exit 0
    while read -r cb_word; do
        [ "$cb_role" != rustdoc ] || set -- "$@" --test-args
        set -- "$@" "$cb_word"
    done <<FILTERS
$cb_filters
FILTERS
fi

if [ -n "$cb_listing" ]; then
    # Nextest never starts an ignored test, so its list of them is all that we learn.
    case " $* " in *" --ignored "*) cb_role=ignored ;; *) exec "$@" ;; esac
fi

cb_index=0
while [ -e "$cb_run.$$-$cb_index.about" ]; do cb_index=$((cb_index + 1)); done
cb_part=$cb_run.$$-$cb_index
[ "$cb_kind" = nextest ] || cb_test=
printf '%s\n' "$cb_role" "${CARGO_MANIFEST_DIR-$PWD}" "$cb_source" "$cb_test" >"$cb_part.about"

# The output goes to files and is shown afterwards. A pipe would keep us waiting for a process that a test left running.
# The traps let it be shown also when the tests are stopped.
trap : INT TERM
case $cb_role in
binary) "$@" --logfile "$cb_part.log" >"$cb_part.out" 2>"$cb_part.err" ;;
rustdoc)
    # Rustdoc may run libtest twice, and the second would empty a log that is a file.
    {
        "$@" --test-args --logfile=/dev/fd/9 9>&1 >"$cb_part.out" 2>"$cb_part.err"
        echo "$?" >"$cb_part.status"
    } | system cat >"$cb_part.log"
    read -r cb_status <"$cb_part.status"
    (exit "${cb_status:-1}")
    ;;
*) "$@" >"$cb_part.out" 2>"$cb_part.err" ;;
esac
cb_status=$?
echo "$cb_status" >"$cb_part.status"
system cat "$cb_part.out"
# shellcheck disable=SC2016
[ ! -s "$cb_part.err" ] || LC_ALL=C system sed -e '/^\(warning: `--logfile` is deprecated\)\{1,\}$/d' \
    -e 's/warning: `--logfile` is deprecated//g' "$cb_part.err" >&2
exit "$cb_status"
