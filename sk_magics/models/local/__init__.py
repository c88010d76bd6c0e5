"""The embedded models: each is an OpenAI-compatible server in a child process.

`names`, `process` and `server` run in the user's process. The other modules need the `local` extra, and only the
child imports them.
"""

from sk_magics.models.local.names import is_local
from sk_magics.models.local.process import is_installed, serve
from sk_magics.models.local.server import LocalServer

__all__ = ["LocalServer", "is_installed", "is_local", "serve"]
