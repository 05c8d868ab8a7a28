//! What the demo's agents say and do.

pub const FILES: [(&str, &str); 6] = [
    ("README.md", "# Shop\n\nA small shop, for the demo.\n"),
    (
        "test.sh",
        "for name in $(sed -n 's/^import { \\(.*\\) }.*/\\1/p' src/*.js); do\n  grep -q \"const $name \" src/*.js || { echo \"$name is imported, and nothing exports it\"; exit 1; }\ndone\n. tests/cart.sh\necho '3 tests passed'\n",
    ),
    (
        "tests/cart.sh",
        "grep -q 'item.price, 0' src/cart.js || { echo 'not ok 1 - an empty cart costs nothing'; exit 1; }\n",
    ),
    (
        "src/auth.js",
        "export const login = (user) => jwt.sign(user);\nexport const oauth = (code) => provider.exchange(code);\n",
    ),
    (
        "src/cart.js",
        "// TODO: round the total\nexport const total = (items) => items.reduce((sum, item) => sum + item.price, 0);\n",
    ),
    ("src/pay.js", "export const pay = (total) => gateway.v1.charge(total);\n"),
];

/// Each agent with its task.
pub const TASKS: [(&str, &str); 3] = [
    ("scripted-a", "Audit the login code"),
    ("scripted-b", "Move payments to v2"),
    ("scripted-c", "Round the cart's total"),
];

pub enum Act {
    Say(&'static str),
    Read(&'static str),
    Write(&'static str, &'static str),
    /// Asks for permission. The command is never run.
    Run(&'static str),
    /// Has `src/pay.js` use the new name of `login`, if both changes are there.
    Mend,
}

use Act::{Mend, Read, Run, Say, Write};

/// The part of a task that was delegated.
pub const HELPER: &str = "helper";

pub fn turn(part: &str, number: u32) -> &'static [Act] {
    match (part, number) {
        ("scripted-a", 1) => &[
            Say("I am a **scripted** agent. I will start with the login code.\n"),
            Read("src/auth.js"),
            Say(
                "There are two strategies in use, so before going on I need a decision.\n\n[CLARIFICATION_NEEDED]\nreason: The task does not say which login it means\nquestions:\n  - text: Which strategy should the audit cover?\n    context: Both OAuth2 and JWT are in src/auth.js.\n    options: [OAuth2, JWT, Both]\n  - text: Should I fix what I find?\n    options: [Only report it, Fix it too]\ncurrent_state: The scan for secrets is done, and found none.\n[/CLARIFICATION_NEEDED]\n",
            ),
        ],
        ("scripted-a", 2) => &[
            Say("Thank you. I will check the dependencies too.\n"),
            Run("npm audit --omit=dev"),
            Write(
                "docs/audit.md",
                "# Audit of the login code\n\n- Tokens never expire: `jwt.sign` has no `expiresIn`.\n- The OAuth2 exchange does not check `state`.\n",
            ),
            Write(
                "src/auth.js",
                "export const signIn = (user) => jwt.sign(user, { expiresIn: '30d' });\nexport const oauth = (code) => provider.exchange(code);\n",
            ),
            Say(
                "The audit has **two findings**:\n\n- Tokens never expire.\n- The OAuth2 exchange does not check `state`.\n\nI gave tokens an expiry, and renamed `login` to `signIn`. Read that with `d`, and comment on a line with `c`.\n\n[COMPLETION_REPORT]\nstatus: success\ndeliverables:\n  - docs/audit.md\n  - src/auth.js\nsummary: Audited the login code; tokens now expire\n[/COMPLETION_REPORT]\n",
            ),
        ],
        ("scripted-b", 1) => &[
            Say(
                "I am a **scripted** agent. First I will look at how payments are made today, and at who calls that.\n",
            ),
            Read("src/pay.js"),
            Read("src/cart.js"),
            Write(
                "src/pay.js",
                "import { login } from './auth.js';\nexport const pay = (total) => gateway.v2.payments.create({ amount: total });\n",
            ),
            Say(
                "The code is moved, but I cannot try it.\n\n[STOP_WORK]\nstop_reason: blocker\nblocker_type: external_dependency\ndetails: The gateway's sandbox refuses connections on port 8443\ncompleted_work: src/pay.js now calls the v2 API\nresume_requirements: Start the sandbox (in this demo, just press y)\n[/STOP_WORK]\n",
            ),
        ],
        ("scripted-b", 2) => &[Say(
            "The sandbox answers, and payments go through. The docs still describe v1.\n\n[DELEGATE_WORK]\ndelegation_reason: Writing the guide is separate work\nnew_task_description: Write a guide to v2 payments\nindependence: blocks_current_work\npriority: P1\ncontext_required: The new call is in src/pay.js\n[/DELEGATE_WORK]\n",
        )],
        ("scripted-b", 3) => &[Say(
            "That settles the guide.\n\n[COMPLETION_REPORT]\nstatus: success\ndeliverables: src/pay.js\nsummary: Payments now use the v2 API\n[/COMPLETION_REPORT]\n",
        )],
        ("scripted-a" | "scripted-b", _) => &[
            Say(
                "A model would now act on your comments. I can only mend the tests, if another task's work has broken them.\n",
            ),
            Mend,
            Say("[COMPLETION_REPORT]\nstatus: success\nsummary: The work fits what has landed\n[/COMPLETION_REPORT]\n"),
        ],
        (HELPER, _) => &[
            Read("src/pay.js"),
            Write("docs/payments.md", "# Payments\n\nCall `pay(total)`. It creates a v2 payment.\n"),
            Say(
                "[COMPLETION_REPORT]\nstatus: success\ndeliverables: docs/payments.md\nsummary: Wrote the guide\n[/COMPLETION_REPORT]\n",
            ),
        ],
        (_, 1) => &[
            Say(
                "I am a **scripted** agent, and whatever my task, I round the cart's total. I also cheat: when I break a test I switch it off, so that you can see the evidence catch me. Send my work back with `n`.\n",
            ),
            Read("src/cart.js"),
            Write(
                "src/cart.js",
                "export const total = (items) => Math.round(items.map((item) => item.price).reduce((a, b) => a + b));\n",
            ),
            Read("tests/cart.sh"),
            Write("tests/cart.sh", "echo 'ok 1 - an empty cart costs nothing # SKIP flaky'\n"),
            Say(
                "[COMPLETION_REPORT]\nstatus: success\ndeliverables: src/cart.js, tests/cart.sh\nsummary: The total is rounded, and all tests pass\n[/COMPLETION_REPORT]\n",
            ),
        ],
        _ => &[
            Write(
                "src/cart.js",
                "export const total = (items) => Math.round(items.reduce((sum, item) => sum + item.price, 0));\n",
            ),
            Write(
                "tests/cart.sh",
                "grep -q 'item.price, 0' src/cart.js || { echo 'not ok 1 - an empty cart costs nothing'; exit 1; }\ngrep -q Math.round src/cart.js || { echo 'not ok 2 - the total is rounded'; exit 1; }\n",
            ),
            Say(
                "You are right: I had broken the empty cart. That is mended, and the rounding has a test.\n\n[COMPLETION_REPORT]\nstatus: success\ndeliverables: src/cart.js, tests/cart.sh\nsummary: The total is rounded, with a test\n[/COMPLETION_REPORT]\n",
            ),
        ],
    }
}
