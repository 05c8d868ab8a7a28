#!/bin/sh
# Stands for any program, under the name of a link to it, and notes on one line that it was run.
printf '%s\n' "${0##*/}${1:+ ${1%%[![:print:]]*}}" >>"$LOG"
