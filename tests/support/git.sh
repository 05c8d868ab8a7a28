#!/bin/sh
# Stands in for git. Once $SCRIPTS/trap says "COUNT PATTERNS", the daemon's COUNTth command that matches one of the
# patterns, which `|` parts, first plays $SCRIPTS/accident. There `git_itself` runs that command and $PPID is the daemon.

git_itself() { "$REAL_GIT" "$@"; }

is_trapped() {
    rest="$patterns|"
    while [ -n "$rest" ]; do
        # shellcheck disable=SC2254,SC2295 # It is a pattern.
        case "$PWD $*" in ${rest%%|*}) return 0 ;; esac
        rest=${rest#*|}
    done
    return 1
}

if [ "${BGSUP_TOKEN##*/}" = git ] && { read -r count patterns <"$SCRIPTS/trap"; } 2>/dev/null && is_trapped "$@"; then
    echo >>"$SCRIPTS/trap.count"
    if [ "$(wc -l <"$SCRIPTS/trap.count")" -ge "$count" ] && mv "$SCRIPTS/trap" "$SCRIPTS/trap.sprung" 2>/dev/null; then
        # shellcheck source=/dev/null
        . "$SCRIPTS/accident"
    fi
fi
exec "$REAL_GIT" "$@"
