"""Draws the manual's pictures: runs bgsup in tmux with a scripted agent, and turns its screens into SVG.

It needs tmux, node, and a sandbox that starts. An argument names a binary other than the debug one.
"""

import html
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = 120
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.43, 16.3, 12
BACKGROUND, FOREGROUND = "#1c1e26", "#d8dae3"
COLOURS = {1: "#f0717a", 2: "#8fd18a", 3: "#e8c468", 5: "#c792ea", 6: "#62c9d8"}
BOLD, DIM, ITALIC, REVERSED = 1, 2, 3, 7

TEST = 'import test from "node:test";\nimport assert from "node:assert";\n'
SHOP = {
    "README.md": "# Shop\n\nInstal it with npm.\n",
    "package.json": '{"type": "module", "scripts": {"test": "node --test"}}\n',
    "src/cart.js": """export function total(items) {
  const sum = items.reduce((sum, item) => sum + item.price, 0);
  return sum;
}

export function count(items) {
  return items.length;
}

export function receipt(items) {
  const lines = items.map((item) => item.name);
  return lines.join("\\n");
}
""",
    "src/shipping.js": "export const shipping = (total) => (total >= 50 ? 0 : 5);\n",
    "src/search.js": "export const matches = (name, word) => name.includes(word);\n",
    "src/stock.js": "export const inStock = (item) => item.left > 0;\n",
    "test/shop.test.js": TEST
    + """import { total } from "../src/cart.js";
import { shipping } from "../src/shipping.js";
import { inStock } from "../src/stock.js";

test("adds prices", () => assert.equal(total([{ price: 2 }, { price: 3 }]), 5));
test("ships free from 50", () => assert.equal(shipping(50), 0));
test("sells the last item", () => assert.ok(inStock({ left: 1 })));
""",
}

# It plays the script that is named after its task.
AGENT = r"""
cat >/dev/null
edit() { sed "$2" "$1" >"$1.new" && mv "$1.new" "$1"; }
new_test() { { head -2 test/shop.test.js; echo "import { $2 } from \"../src/$1.js\";"; cat; } >"test/$1.test.js"; }
report() {
    files=$(git status --porcelain | cut -c4- | paste -sd, -)
    printf '[COMPLETION_REPORT]\nstatus: success\ndeliverables: %s\nsummary: %s\n[/COMPLETION_REPORT]\n' "$files" "$1"
}
. "$(dirname "$0")/$BGSUP_TASK"
"""
TASKS = {
    "Name the Node version": "echo 20 >.nvmrc; report 'The shop runs on Node 20.'",
    "Accept coupons": r"""
edit src/cart.js 's/total(items)/total(items, coupon)/
s|return sum;|return coupon ? Math.max(0, sum - coupon.off) : sum;|
s/receipt(items)/receipt(items, coupon)/
s/  return lines.join.*/  if (coupon) lines.push(`Coupon: -${coupon.off}`);\
&/'
new_test cart total <<'END'
test("takes off a coupon", () => assert.equal(total([{ price: 9 }], { off: 2 }), 7));
test("stops at zero", () => assert.equal(total([{ price: 1 }], { off: 2 }), 0));
END
report 'A coupon comes off the total, which never falls below zero. The receipt lists it.'""",
    "Ship free from 60": """
edit src/shipping.js s/50/60/; edit test/shop.test.js s/50/60/g; report 'Shipping is free from 60.'""",
    "Reserve stock": """
edit src/stock.js 's/> 0/> 1/'; report 'One item is held back while an order is open.'""",
    "Search in any case": """
edit src/search.js 's/name.includes(word)/name.toLowerCase().includes(word.toLowerCase())/'
new_test search matches <<'END'
test("ignores case", () => assert.ok(matches("Teapot", "TEA")));
END
report 'Search ignores case.'""",
    "Fix the README": "edit README.md s/Instal/Install/; report 'The typo is gone.'",
    "Move payments to v2": """cat <<'END'
The v2 API cannot charge the cards that were saved under v1.

[CLARIFICATION_NEEDED]
questions:
  - text: Keep saved cards?
    context: Moving them needs a one-off script, run against the live account.
    options: [Move them to v2, Ask customers to enter them again]
    current_assumption: Move them to v2
[/CLARIFICATION_NEEDED]
END""",
    "Export orders as CSV": "echo 'Reading the order model.'; sleep 600",
}


class Pen:
    """The style that the escape sequences so far have set."""

    def __init__(self) -> None:
        self.colour = FOREGROUND
        self.effects: set[int] = set()

    def change(self, parameters: str) -> None:
        for code in (int(part or 0) for part in re.sub(r"38;5;(\d)\b", r"3\1", parameters).split(";")):
            if code == 0:
                self.colour, self.effects = FOREGROUND, set()
            elif code in (BOLD, DIM, ITALIC, REVERSED):
                self.effects.add(code)
            elif 20 < code < 30:
                self.effects -= {BOLD, DIM} if code == 22 else {code - 20}
            elif 30 <= code < 40:
                self.colour = COLOURS.get(code - 30, FOREGROUND)

    def write(self, text: str, column: int, row: int) -> str:
        x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
        fill, behind = self.colour, ""
        if REVERSED in self.effects:
            size = f'width="{width(text) * CELL_WIDTH + 0.5:.1f}" height="{CELL_HEIGHT}"'
            fill, behind = BACKGROUND, f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{fill}"/>'
        styles = {BOLD: ' font-weight="bold"', DIM: ' opacity=".55"', ITALIC: ' font-style="italic"'}
        style = "".join(styles.get(effect, "") for effect in sorted(self.effects))
        if fill != FOREGROUND:
            style += f' fill="{fill}"'
        # Each phrase is placed and stretched to its cells, so that the grid holds in any font.
        return behind + "".join(
            f'<text x="{x + width(text[: words.start()]) * CELL_WIDTH:.1f}" y="{y + 13:.1f}"{style} '
            f'textLength="{width(words[0]) * CELL_WIDTH:.1f}">{html.escape(words[0])}</text>'
            for words in re.finditer(r"[!-~]+( [!-~]+)*|[^ -~]+", text)
        )


def width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in text)


def picture(screen: str, columns: int) -> str:
    pen, rows = Pen(), []
    for row, line in enumerate(screen.splitlines()):
        column, shapes = 0, ""
        for index, part in enumerate(re.split(r"\x1b\[([\d;]*)m", line)):
            if index % 2:
                pen.change(part)
            else:
                shapes += pen.write(part, column, row)
                column += width(part)
        rows.append(shapes)
    size = f'width="{columns * CELL_WIDTH + 2 * MARGIN:.0f}" height="{len(rows) * CELL_HEIGHT + 2 * MARGIN:.0f}"'
    font = f'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14" fill="{FOREGROUND}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}><rect {size} rx="8" fill="{BACKGROUND}"/>'
    return "\n".join([head, *rows, "</svg>\n"])


class Shop:
    """A scratch repository, with a home, a bgsup and a tmux of its own."""

    def __init__(self, scratch: Path, binary: str) -> None:
        self.scratch, self.binary, self.root = scratch, binary, scratch / "shop"
        self.environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(scratch / "home"),
            "BGSUP_HOME": str(scratch / "bgsup"),
        }
        agent = {"harness": "text", "command": ["sh", str(scratch / "scripts/agent")]}
        files = {
            "home/.gitconfig": "[user]\nname = Shop\nemail = shop@example.com\n",
            "bgsup/config.yaml": json.dumps({"default_agent": "scripted", "agents": {"scripted": agent}}),
            "scripts/agent": AGENT,
            **{f"scripts/t{number}": script for number, script in enumerate(TASKS.values(), 1)},
            **{f"shop/{path}": text for path, text in SHOP.items()},
        }
        for path, text in files.items():
            (scratch / path).parent.mkdir(parents=True, exist_ok=True)
            (scratch / path).write_text(text)
        self.run("sh", "-c", "git init -qb main && git add . && git commit -qm 'Open the shop'")

    def run(self, *command: str) -> str:
        return subprocess.check_output(command, cwd=self.root, env=self.environment, text=True)

    def bgsup(self, *words: str) -> str:
        return self.run(self.binary, *words)

    def tmux(self, *words: str) -> str:
        return self.run("tmux", "-u", "-f", "/dev/null", "-S", str(self.scratch / "tmux"), *words)

    def is_ready(self, count: int) -> bool:
        """Whether so many asks are open, and no review waits for a run of its tests."""
        asks = json.loads(self.bgsup("inbox", "--json"))
        return len(asks) == count and all(ask["proof"]["done"] for ask in asks if ask["kind"] == "review")

    def draw(self, name: str, rows: int, expected: str) -> None:
        self.tmux("resize-window", "-x", str(COLUMNS), "-y", str(rows))
        until(f"the screen shows {expected!r}", lambda: expected in self.tmux("capture-pane", "-p"))
        time.sleep(1.5)  # The footer is dim for a second after the card changes.
        (ROOT / f"docs/{name}.svg").write_text(picture(self.tmux("capture-pane", "-p", "-e", "-N"), COLUMNS))


def until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 90
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain until {what}")
        time.sleep(0.3)


def draw_morning(shop: Shop) -> None:
    shop.bgsup("init", "--yes")
    for title in TASKS:
        shop.bgsup("run", title)
    until("the night's work is in", lambda: shop.is_ready(7))
    shop.bgsup("approve", "t1")

    shop.tmux("new-session", "-d", "-x", str(COLUMNS), "-y", "24", shop.binary)
    try:
        shop.draw("inbox", 22, "Keep saved cards?")
        asks = json.loads(shop.bgsup("inbox", "--json"))
        shop.tmux("send-keys", *"j" * [ask["task"] for ask in asks].index("t2"))
        shop.draw("review", 22, "No check needs")
        shop.bgsup("comment", "t2", "src/cart.js:12", "Test this line too")
        shop.tmux("send-keys", "d")
        shop.draw("diff", 26, "Test this line too")
    finally:
        shop.tmux("kill-server")


if __name__ == "__main__":
    binary = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "target/debug/bgsup"
    with tempfile.TemporaryDirectory() as scratch:
        shop = Shop(Path(scratch).resolve(), str(binary))
        try:
            draw_morning(shop)
        finally:
            shop.bgsup("daemon", "stop")
