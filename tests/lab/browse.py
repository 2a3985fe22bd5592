"""Opens a page in headless Chromium, and prints as JSON what a reader would get.

Usage: browse.py CHROMIUM PAGE. Pictures of each width, and the printed pages, go beside PAGE.
"""

import importlib
import json
import sys
from pathlib import Path

SCREENS = ((390, 844), (1280, 800))
# Returns the text that is wholly on the first screen, and the text that sticks out at its side.
LOOK = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const [first, outside] = [[], []];
  while (texts.nextNode()) {
    const range = document.createRange();
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect(), text = texts.currentNode.data.trim();
    const parent = texts.currentNode.parentElement;
    if (!text || !parent.checkVisibility() || parent.closest(".lane")) continue;
    if (box.right > innerWidth) outside.push(text);
    else if (box.bottom <= innerHeight) first.push(text);
  }
  return {
    first_screen: first.join(" "),
    outside,
    width: document.documentElement.scrollWidth,
    colour: getComputedStyle(document.querySelector("h1")).color,
    links: [...document.links].map(link => link.href),
    scripts: document.scripts.length,
  };
}"""


def main() -> None:
    # Only the `browser` group's Python has these.
    playwright, pypdf = map(importlib.import_module, ("playwright.sync_api", "pypdf"))
    chromium, path = sys.argv[1], Path(sys.argv[2]).absolute()
    with playwright.sync_playwright() as driver:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu", "--disable-quic"]
        page = driver.chromium.launch(executable_path=chromium, args=offline).new_page()
        seen: dict[str, object] = {}
        for width, height in SCREENS:
            page.set_viewport_size({"width": width, "height": height})
            page.goto(path.as_uri())
            seen[str(width)] = page.evaluate(LOOK)
            page.screenshot(path=path.with_suffix(f".{width}.png"), full_page=True)
        page.pdf(path=path.with_suffix(".pdf"), format="A4")
    seen["paper"] = [it.extract_text() for it in pypdf.PdfReader(path.with_suffix(".pdf")).pages]
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
