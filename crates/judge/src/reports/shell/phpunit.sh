# shellcheck shell=sh disable=SC2154
# Has PHPUnit write JUnit XML, also when `php` starts it, as it does for vendor/bin/phpunit.

# Our flag goes after the script, which may follow options for php.
cb_at=0
if [ "$cb_program" = php ]; then
    cb_script=
    cb_previous=
    for cb_word; do
        cb_at=$((cb_at + 1))
        case $cb_previous:$cb_word in
        -d:* | -c:* | *:-*) ;;
        *) cb_script=${cb_word##*/} && break ;;
        esac
        cb_previous=$cb_word
    done
    [ "$cb_script" = phpunit ] || [ "$cb_script" = phpunit.phar ] || exec php "$@"
fi

# PHPUnit writes only one such report. If the user asks for it, it is found in the checkout.
for cb_word; do
    case $cb_word in
    --log-junit* | --version | -h | --help | --list-*) exec "$cb_program" "$@" ;;
    *.xml | *.xml.dist) ! system grep -qs junit "${cb_word#--configuration=}" || exec "$cb_program" "$@" ;;
    esac
done
! system grep -qs junit phpunit.xml phpunit.xml.dist phpunit.dist.xml || exec "$cb_program" "$@"

start_run phpunit || exec "$cb_program" "$@"
[ "$cb_at" != 0 ] || set -- --log-junit "$cb_run.out" "$@"
cb_index=0
for cb_word; do
    shift
    cb_index=$((cb_index + 1))
    case $cb_word in
    --stop-on-failure | --stop-on-error | --stop-on-defect) ;;
    *) set -- "$@" "$cb_word" ;;
    esac
    [ "$cb_index" != "$cb_at" ] || set -- "$@" --log-junit "$cb_run.out"
done
"$cb_program" "$@"
finish_run "$?"
