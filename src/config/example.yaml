# bgsup's settings for this project. All are optional. Run `bgsup trust` after each edit.

# default_agent: claude
# max_running: 8             # turns at once
# max_checks: 1              # tasks whose checks run at once
# merge: true                # false: accepting keeps the branch, for a pull request
# setup: npm ci              # run in each new worktree
# checks: [npm test]         # run on every report
# daily: {time: 40h}         # also input_tokens, output_tokens, usd

# agents:
#   auditor:
#     harness: codex         # claude, codex, acp, text or outside
#     role: Security reviewer
#     permissions: read-only # read-only, ask, edits or full
