# shellcheck shell=sh disable=SC2154
# Puts the probe back on PYTHONPATH, for a command such as `PYTHONPATH=src pytest`.
case ${PYTHONPATH-} in
"$cb_tools/python/path" | "$cb_tools/python/path":*) ;;
*) export PYTHONPATH="$cb_tools/python/path${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
exec "$cb_program" "$@"
