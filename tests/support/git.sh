#!/bin/sh
# Stands in for git. Once $SCRIPTS/trap says "COUNT PATTERN", the daemon's COUNTth command that matches the pattern
# first plays $SCRIPTS/accident, in which `git_itself` runs that command and $PPID is the daemon.

git_itself() { "$REAL_GIT" "$@"; }

if [ "${BGSUP_TOKEN##*/}" = git ] && { read -r count pattern <"$SCRIPTS/trap"; } 2>/dev/null; then
    # shellcheck disable=SC2254 # It is a pattern.
    case "$PWD $*" in $pattern)
        echo >>"$SCRIPTS/trap.count"
        if [ "$(wc -l <"$SCRIPTS/trap.count")" -ge "$count" ] && mv "$SCRIPTS/trap" "$SCRIPTS/trap.sprung" 2>/dev/null; then
            # shellcheck source=/dev/null
            . "$SCRIPTS/accident"
        fi
        ;;
    esac
fi
exec "$REAL_GIT" "$@"
