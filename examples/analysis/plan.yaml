# A report; then a scorecard and three opinions side by side; then a synthesis.
#   bgsup plan examples/analysis/plan.yaml --set ticker=INTC
vars:
  agent: claude
steps:
  - id: report
    agent: "{{ agent }}"
    prompt: Write a research report on {{ ticker }}, from the material in this repository.
    playbook: report
    deliverables: reports/{{ ticker }}.md
    retries: 1

  - id: compliance
    agent: "{{ agent }}"
    after: report
    handoff: [Summary, Opinion]
    prompt: >
      Score the report on {{ ticker }} for compliance. Give a table with a row for each of: claims are sourced,
      no return is promised, risks are as prominent as rewards. Mark each pass or fail, with the passage.
    deliverables: reports/{{ ticker }}-scorecard.md

  - id: bull
    agent: "{{ agent }}"
    after: report
    handoff: [Summary, Opinion]
    permissions: read-only
    optional: true
    prompt: >
      From the sections below alone, make the strongest honest case for {{ ticker }}.
      Add to your report the fields opinion (buy, hold or sell), confidence (0 to 1) and thesis.

  - id: bear
    agent: "{{ agent }}"
    after: report
    handoff: [Summary, Opinion]
    permissions: read-only
    optional: true
    prompt: >
      From the sections below alone, make the strongest honest case against {{ ticker }}.
      Add to your report the fields opinion (buy, hold or sell), confidence (0 to 1) and thesis.

  - id: macro
    agent: "{{ agent }}"
    after: report
    handoff: [Summary, Opinion]
    permissions: read-only
    optional: true
    prompt: >
      From the sections below alone, judge {{ ticker }} against rates, demand and policy.
      Add to your report the fields opinion (buy, hold or sell), confidence (0 to 1) and thesis.

  - id: synthesis
    agent: "{{ agent }}"
    after: [report, compliance, bull, bear, macro]
    handoff: [Opinion]
    prompt: Bring the opinions on {{ ticker }} to one conclusion.
    playbook: synthesis
    deliverables: reports/{{ ticker }}-synthesis.md
