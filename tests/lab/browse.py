"""Opens a page in headless Chromium, and prints as JSON what a reader would get.

Usage: browse.py CHROMIUM PAGE [PICTURES]. The printed pages go beside PAGE, or into the folder
PICTURES with a picture of each width.
"""

import importlib
import json
import sys
from pathlib import Path

SCREENS = ((390, 844), (1280, 800))
# A long page on a busy machine can take more than Playwright's 30 seconds.
PATIENCE_MS = 600_000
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
    keeps_pictures = len(sys.argv) > 3
    saved = Path(sys.argv[3]) / path.name if keeps_pictures else path
    with playwright.sync_playwright() as driver:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu", "--disable-quic"]
        browser = driver.chromium.launch(
            executable_path=chromium, args=offline, timeout=PATIENCE_MS
        )
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        seen: dict[str, object] = {}
        for width, height in SCREENS:
            page.set_viewport_size({"width": width, "height": height})
            page.goto(path.as_uri())
            seen[str(width)] = page.evaluate(LOOK)
            if keeps_pictures:
                page.screenshot(path=saved.with_suffix(f".{width}.png"), full_page=True)
        page.pdf(path=saved.with_suffix(".pdf"), format="A4")
    seen["paper"] = [it.extract_text() for it in pypdf.PdfReader(saved.with_suffix(".pdf")).pages]
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
