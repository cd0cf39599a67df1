"""The report as one page. Its script gets formulas, and evaluates them at the reader's sizes."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from profiler.costs.fitting import Fit
from profiler.costs.page.data import page_data

if TYPE_CHECKING:
    from profiler.costs.reports import Report

_SCRIPTS = "formulas data elements charts sizes memory fitting time work tree page"


def render_page(report: Report, bindings: Mapping[str, int], fit: Fit | None) -> str:
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS.split())
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With no `<` in it, no label can end the element or open a comment.
        data=json.dumps(page_data(report, bindings, fit), separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
