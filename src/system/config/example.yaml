# bgsup's settings for this project. All are optional. Run `bgsup trust` after each edit.

# default_agent: claude
# max_running: 8             # turns at once
# max_checks: 1              # tasks whose checks run at once
# land: merge                # what accepting does: merge, keep or pull_request
# branch: "agent/{{ slug }}" # the name that a pull request is pushed under
# commit: {hooks: false}     # land without pre-commit and commit-msg; also sign
# checks: [npm test]         # run on every report, in a clean checkout
# setup: npm ci              # unset: the lock file's usual command; false: none
# tests: [qa/**]             # more paths that hold tests
# proof_time: 5m             # for finding a review's untested lines
# protect: [migrations/**]   # a change here is a warning
# reviewers: [codex]         # for tasks that name none
# sandbox: {read: [~/data]}  # what checks may reach; also write, env, network; or false
# reserve: 10%               # of each usage window, kept for your own use
# daily: {time: 40h}         # also input_tokens, output_tokens, usd

# agents:
#   auditor:
#     harness: codex         # claude, codex, acp, text or outside
#     role: Security reviewer
#     permissions: read-only # read-only, ask, edits or full
