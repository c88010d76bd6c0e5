"""The exported trace: one file that needs no server and may fetch nothing."""

import base64
import hashlib
from typing import Any

from sk_magics.web.assets import EXPLORER, script, source
from sk_magics.web.markup import compact_json, escape


def trace_page(title: str, data: Any, text: str) -> str:
    """`text` is shown where scripts are off."""
    code = script(*EXPLORER, "page.js")
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    # With no "<" in it, the data cannot close its element.
    safe_data = compact_json(data).replace("<", "\\u003c")
    return source("page.html").format(title=escape(title), digest=digest, text=escape(text), data=safe_data, code=code)
