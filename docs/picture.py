"""Draws docs/tui.svg: runs the debug binary's demo in tmux, and turns the screen into a picture."""

import html
import json
import os
import re
import subprocess
import tempfile
import time
import unicodedata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = str(ROOT / "target/debug/bgsup")
COLUMNS, ROWS = 112, 34
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.43, 16.3, 12
BACKGROUND, FOREGROUND = "#1c1e26", "#d8dae3"
COLOURS = {1: "#f0717a", 2: "#8fd18a", 3: "#e8c468", 5: "#c792ea", 6: "#62c9d8"}
BOLD, DIM, ITALIC, REVERSED = 1, 2, 3, 7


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
        # Each word is placed and stretched to its cells, so that the grid holds in any font.
        return behind + "".join(
            f'<text x="{x + width(text[: word.start()]) * CELL_WIDTH:.1f}" y="{y + 13:.1f}" fill="{fill}"{style} '
            f'textLength="{width(word[0]) * CELL_WIDTH:.1f}">{html.escape(word[0])}</text>'
            for word in re.finditer(r"\S+", text)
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
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}><rect {size} rx="8" fill="{BACKGROUND}"/>'
    return "\n".join([head, *rows, "</svg>\n"])


def demo_screen(socket: Path) -> str:
    def tmux(*words: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(socket), *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def see(text: str) -> None:
        deadline = time.monotonic() + 60
        while text not in tmux("capture-pane", "-p"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"the demo never showed {text!r}")
            time.sleep(0.1)

    def bgsup(*words: str, check: bool = True) -> str:
        demo = next(socket.parent.glob("bgsup-demo-*"))
        environment = os.environ | {"BGSUP_HOME": str(demo / "home")}
        command = [BINARY, "-C", str(demo / "demo-shop"), *words]
        return subprocess.run(command, env=environment, check=check, capture_output=True, text=True).stdout

    def bring_to_review() -> None:
        while len(asks := json.loads(bgsup("inbox", "--json"))) < 3 or any(ask["kind"] != "review" for ask in asks):
            for ask in asks:
                if ask["kind"] == "question":
                    bgsup("answer", ask["id"], "--pick", "2", "--pick", "2")
                elif ask["kind"] != "review":
                    bgsup("approve", ask["id"])
            time.sleep(0.2)

    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "-e", f"TMPDIR={socket.parent}", BINARY, "demo")
    try:
        see("3 need you")
        bring_to_review()
        bgsup("approve", "t2")
        bgsup("approve", "t1", check=False)  # It comes back, which is what the picture shows.
        bgsup("comment", "t1", "src/auth.js:1", "Thirty days is too long; make it one hour")
        see("2 need you")
        tmux("send-keys", "G")
        see("Comments")
        return tmux("capture-pane", "-p", "-e", "-N")
    finally:
        tmux("send-keys", "q")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (ROOT / "docs/tui.svg").write_text(picture(demo_screen(Path(scratch) / "tmux"), COLUMNS))
