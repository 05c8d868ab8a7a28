# Implement a change, have another agent test it, and have each one's work reviewed by the other.
#   bgsup plan examples/change/plan.yaml --set change='Accept tabs in the parser' --set check='cargo test'
vars:
  implementer: claude
  tester: codex
  check: make test
steps:
  - id: implement
    agent: "{{ implementer }}"
    prompt: "Make this change, and leave its tests to the next step: {{ change }}"
    reviewers: "{{ tester }}"
  - id: test
    agent: "{{ tester }}"
    after: implement
    prompt: "Write tests for this change, edge cases first, and fix what they find: {{ change }}"
    checks: "{{ check }}"
    retries: 1
    reviewers: "{{ implementer }}"
