#!/bin/sh
# A scripted agent. Each turn saves its prompt, then plays $SCRIPTS/TASK.TURN, or else $SCRIPTS/TASK, or else reports.
# With the argument `acp` it speaks the Agent Client Protocol, and a script can ask for permission.

report() { printf '[COMPLETION_REPORT]\nstatus: %s\nsummary: Work of %s\n%b\n[/COMPLETION_REPORT]\n' "${2:-success}" "$BGSUP_TASK" "$1"; }
ask() { printf '[CLARIFICATION_NEEDED]\nquestion: %s\noptions: Red | Green\n%b\n[/CLARIFICATION_NEEDED]\n' "$1" "$2"; }
block() { printf '[STOP_WORK]\ndetails: %s\nstate_snapshot: Checkpoint of %s\n[/STOP_WORK]\n' "$1" "$BGSUP_TASK"; }
delegate() { printf '[DELEGATE_WORK]\nnew_task_description: %s\nindependence: %s\n[/DELEGATE_WORK]\n' "$1" "$2"; }
vote() { report "vote: $1\nreason: $2"; }

# Waits until the test opens the gate of this name.
gate() { until [ -e "$SCRIPTS/$1.open" ]; do sleep 0.02; done; }

# Never ends, and has a grandchild in a session of its own that ignores SIGTERM.
hang() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    (setsid sh -c 'trap "" TERM HUP; touch "$SCRIPTS/$BGSUP_TASK.hangs"; exec sleep 600' &)
    sleep 600
}

# Asks to run a command, given as the inside of a JSON string, and records the reply.
permit() {
    options='[{"optionId":"allowed","kind":"allow_once"},{"optionId":"denied","kind":"reject_once"}]'
    printf '{"id":0,"method":"session/request_permission","params":{"toolCall":{"kind":"execute","title":"%s"},"options":%s}}\n' "$1" "$options" >&3
    read -r reply
    printf '%s\n' "$reply" >>"$SCRIPTS/$BGSUP_TASK.replies"
}

play() {
    for script in "$SCRIPTS/$BGSUP_TASK.$BGSUP_TURN" "$SCRIPTS/$BGSUP_TASK" "$SCRIPTS/all"; do
        if [ -f "$script" ]; then
            # shellcheck source=/dev/null
            . "$script"
            return
        fi
    done
    report
}

saved="$SCRIPTS/$BGSUP_TASK.$BGSUP_TURN.prompt"
if [ "$1" != acp ]; then
    cat >"$saved.part" && mv "$saved.part" "$saved"
    play
    exit
fi

exec 3>&1
read -r _ && echo '{"id":1,"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}}'
read -r request
case $request in
*session/load*) [ ! -e "$SCRIPTS/forget" ] || { echo '{"id":2,"error":{"code":-32603,"message":"Unknown session"}}' && exit; } ;;
esac
echo '{"id":2,"result":{"sessionId":"talk"}}'
read -r request && printf '%s\n' "$request" >"$saved"
text=$(play | sed 's/["\\]/\\&/g; s/$/\\n/' | tr -d '\n')
printf '{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"%s"}}}}\n' "$text"
echo '{"id":3,"result":{"stopReason":"end_turn","usage":{"inputTokens":1000,"outputTokens":100}}}'
