# shellcheck shell=sh disable=SC2154
# Has `cargo test` and `cargo nextest run` start their test binaries and rustdoc through rust-test.sh.

cb_kind=
cb_at=0
cb_previous=
cb_toolchain=
for cb_word; do
    cb_at=$((cb_at + 1))
    case $cb_previous:$cb_word in
    --color:* | --config:* | -Z:* | -C:* | *:-*) ;;
    :+*) cb_toolchain=$cb_word ;;
    *)
        case $cb_kind:$cb_word in
        :test | :t) cb_kind=cargo && break ;;
        :nextest) cb_kind=maybe ;;
        maybe:run | maybe:r) cb_kind=nextest && break ;;
        *) break ;;
        esac
        ;;
    esac
    cb_previous=$cb_word
done
[ "$cb_kind" = cargo ] || [ "$cb_kind" = nextest ] || exec cargo "$@"

for cb_word; do
    case $cb_word in
    --no-run | --list | -h | --help | --logfile | --logfile=*) exec cargo "$@" ;;
    target.*runner* | --config=target.*runner*) exec cargo "$@" ;;
    esac
done

# Cargo takes --config from version 1.63.
case $(cargo ${cb_toolchain:+"$cb_toolchain"} --version 2>/dev/null) in
"cargo 1."[1-5]?.* | "cargo 1.6"[0-2].*) exec cargo "$@" ;;
esac

# Cargo refuses two runners that both match by `cfg(...)`. One that is set for a target's name just wins over ours.
has_cfg_runner() {
    [ -f "$1" ] || return 1
    cb_section=
    while read -r cb_line || [ -n "$cb_line" ]; do
        case $cb_line in "["*) cb_section=$cb_line ;; "#"*) continue ;; esac
        case $cb_section$cb_line in *"cfg("*runner*) return 0 ;; esac
    done <"$1"
    return 1
}
cb_home=${CARGO_HOME:-${HOME-}/.cargo}
if has_cfg_runner "$cb_home/config.toml" || has_cfg_runner "$cb_home/config"; then exec cargo "$@"; fi
cb_dir=$PWD/
while [ -n "$cb_dir" ]; do
    if has_cfg_runner "$cb_dir.cargo/config.toml" || has_cfg_runner "$cb_dir.cargo/config"; then exec cargo "$@"; fi
    cb_dir=${cb_dir%/}
    cb_dir=${cb_dir%"${cb_dir##*/}"}
done

start_run "$cb_kind" || exec cargo "$@"

cb_index=0
cb_previous=
for cb_word; do
    shift
    cb_index=$((cb_index + 1))
    case $cb_previous:$cb_word in
    --max-fail:* | *:--max-fail | *:--max-fail=* | *:--fail-fast | *:--ff | *:--no-fail-fast | *:--nff) ;;
    *) set -- "$@" "$cb_word" ;;
    esac
    [ "$cb_index" != "$cb_at" ] || set -- "$@" --no-fail-fast --config "$cb_tools/rust/config.toml"
    cb_previous=$cb_word
done

export CALLBOARD_RUST_RUN="$cb_run" CALLBOARD_RUST_KIND="$cb_kind"
if [ -n "${RUSTDOC:=${CARGO_BUILD_RUSTDOC-}}" ] || command -v rustdoc >/dev/null 2>&1; then
    export CALLBOARD_RUSTDOC="${RUSTDOC:-rustdoc}" RUSTDOC="$cb_tools/rust/rustdoc"
fi
cargo "$@"
finish_run "$?"
