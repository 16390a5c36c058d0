"""Render reports and tables, and parse them back for assertions."""

import csv
import io
import re
from html import unescape

from service.reports import ReportMetadata, render_report, render_tables

EMPTY_METADATA = ReportMetadata()


def extract_text(html):
    """Return the text of `html`, with whitespace collapsed."""
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", html, flags=re.DOTALL)).split())


def render_text(result, metadata=EMPTY_METADATA, **options):
    return extract_text(render_report(result, metadata, **options))


def read_csv_rows(result, table=None, metadata=EMPTY_METADATA, **options):
    content = render_tables(result, metadata, "csv", **options).decode("utf-8-sig")
    return [row for row in csv.DictReader(io.StringIO(content, newline="")) if table in (None, row["table"])]


def read_visible_counts(result, **options):
    """Return the case count of each unmasked group, by name."""
    return {
        row["group"]: int(row["value"])
        for row in read_csv_rows(result, "groups", **options)
        if row["measure"] == "n" and row["value"]
    }
