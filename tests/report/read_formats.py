#!/usr/bin/python3
"""Prints, as JSON, what standard parsers find in DIRECTORY/csv, DIRECTORY/xml and DIRECTORY/md."""
import csv
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

from markdown_it import MarkdownIt

directory = Path(sys.argv[1])
suite = ElementTree.parse(directory / "xml").find("testsuite")
page = ElementTree.fromstring("<r>" + MarkdownIt().enable("table").render((directory / "md").read_text()) + "</r>")
with open(directory / "csv", newline="") as table:
    rows = list(csv.DictReader(table, strict=True))
assert int(suite.get("tests")) == len(suite) and int(suite.get("failures")) == len(suite.findall("*/failure"))
json.dump({
    "csv": rows,
    "junit": {"failures": int(suite.get("failures")),
              "cases": [{"name": case.get("name"), "text": case.findtext("system-out")} for case in suite]},
    "markdown": {"cells": [cell.text for cell in page.iter("td")], "tags": sorted({each.tag for each in page.iter()})},
}, sys.stdout)
