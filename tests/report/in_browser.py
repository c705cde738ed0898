#!/usr/bin/python3
"""in_browser.py NFSORDMA RUN.json: shows the run's HTML report in Chromium, with no network, and checks what is drawn."""
import html
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HOSTILE = "<img src=x onerror=\"document.title='run'\"></p><script>document.title='run'</script>" + "long" * 40

# Runs in a frame of the width under test, since a window cannot be made as narrow as a phone.
INSPECT = """
const page = frames[0], all = selector => [...page.document.querySelectorAll(selector)];
const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
  .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
  .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
const paper = light(page.getComputedStyle(page.document.body).backgroundColor);
const contrast = (selector, property) => Math.min(...all(selector).map(each => light(page.getComputedStyle(each)[property]))
  .map(ink => Math.max(ink / paper, paper / ink)));
const within = (inner, outer) => inner.left >= outer.left - 1 && inner.right <= outer.right + 3;
const box = each => each.getBoundingClientRect();
document.body.textContent = JSON.stringify({
  is_dark: paper < 0.5,
  overflow: page.document.documentElement.scrollWidth - page.innerWidth,
  text_contrast: Math.min(contrast('p, td, th, figcaption, .bars > span', 'color'), contrast('.plot text', 'fill')),
  mark_contrast: contrast('.bar, .line', 'color'),
  strays: all('.track i, .plot text').filter(each => !within(box(each), box(each.closest('.track, svg')))).length,
  alike_lines: all('.plot').filter(plot => { const dashes = [...plot.querySelectorAll('.line')].map(line => line.getAttribute('stroke-dasharray'));
    return new Set(dashes).size < dashes.length; }).length,
  outside: all('script, img, link, iframe, [src], [href]').length + page.performance.getEntriesByType('resource').length,
  title: page.document.title,
  captions: all('figcaption, h2').map(each => each.textContent).join('|')});
"""


def chromium(directory, *arguments):
    isolate = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={directory}/profile", *arguments]
    return subprocess.run(isolate + command, check=True, capture_output=True, text=True, timeout=120).stdout


def inspect(directory, report, width, dark):
    frame = f'<iframe style="width:{width}px;height:900px" srcdoc="{html.escape(report)}" onload="{html.escape(INSPECT)}"></iframe>'
    Path(directory, "frame.html").write_text(f'<!DOCTYPE html><meta charset="utf-8"><body>{frame}</body>')
    shown = chromium(directory, f"--blink-settings=preferredColorScheme={0 if dark else 1}", "--dump-dom", f"file://{directory}/frame.html")
    return json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.S)[1]))


def main(program, run, directory):
    record = json.loads(Path(run).read_text())
    record["export"]["path"] = record["client_host"]["name"] = HOSTILE
    Path(directory, "run.json").write_text(json.dumps(record))
    report = subprocess.run([program, "report", directory, "--format", "html"], check=True, capture_output=True, text=True).stdout
    for width, dark in (1200, False), (1200, True), (380, False):
        seen = inspect(directory, report, width, dark)
        assert seen["is_dark"] == dark and seen["overflow"] <= 0 and seen["strays"] == 0, seen
        assert seen["text_contrast"] >= 4.5 and seen["mark_contrast"] >= 3 and seen["alike_lines"] == 0, seen
        assert seen["outside"] == 0 and HOSTILE in seen["title"], seen
        for part in "What limits each side", "95% intervals", "by block size", "Latency", "CPU time", "Proof", "Findings", "Hosts":
            assert part in seen["captions"], part
    Path(directory, "report.html").write_text(report)
    chromium(directory, f"--print-to-pdf={directory}/report.pdf", f"file://{directory}/report.html")
    pages = len(re.findall(rb"/Type /Page\b", Path(directory, "report.pdf").read_bytes()))
    assert 1 < pages < 15, pages
    print(f"The report is whole in light, in dark, on a phone, and on {pages} pages.")


with tempfile.TemporaryDirectory() as scratch:
    main(sys.argv[1], sys.argv[2], scratch)
