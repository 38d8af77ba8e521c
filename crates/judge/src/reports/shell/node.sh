# shellcheck shell=sh disable=SC2154
# Puts the probe back in NODE_OPTIONS, for a command such as `NODE_OPTIONS=--experimental-vm-modules jest`.
case ${NODE_OPTIONS-} in
*"$cb_preload"*) ;;
*) export NODE_OPTIONS="$cb_preload${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
esac
export CALLBOARD_NODE_SHIM="$cb_folder"
exec "$cb_program" "$@"
