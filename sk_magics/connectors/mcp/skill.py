"""Adding a server's tools to a kernel. A server runs for as long as one of its tools is registered."""

import re
from typing import Any

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError
from sk_magics.connectors.mcp.address import Address
from sk_magics.connectors.mcp.server import McpError, Server
from sk_magics.connectors.mcp.tool import McpTool
from sk_magics.functions.host import Host
from sk_magics.functions.metadata import Metadata, reshaped
from sk_magics.functions.names import checked_name
from sk_magics.functions.registry import Skill

_owners: dict[Server, Host] = {}  # the servers that have not been closed


def add_server(
    host: Host, address: Address, name: str | None, metadata: Metadata | None, timeout: float, **marks: bool
) -> Skill:
    """Register a server's tools in place of that skill's earlier ones. `marks` are set on each tool."""
    if not (isinstance(timeout, int | float) and timeout > 0):
        raise ArgumentError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
    server = Server(address, timeout)
    server.name = server.name if name is None else checked_name(name, "skill")

    def is_replaced(old: Server) -> bool:
        is_same_place = (old.address.url, old.address.command) == (address.url, address.command)
        return old.name.casefold() == name.casefold() if name else is_same_place

    host.registry.remove(tool for tool in _tools(host) if is_replaced(tool.server))
    _close_unused(host)  # before the new one starts, as the old may hold a lock or a port
    _owners[server] = host
    try:
        described = bridge.block(host.gateway.recorded({"mcp": address.fingerprint, "skill": name}, server.describe))
        server.name = name or _identifier(described["name"]) or "mcp"
        skills = reshaped([_skill(host, server, described, marks)], metadata)
        host.registry.add_skills(skills, origin=("mcp", server.name.casefold()))
        return skills[0]
    finally:
        _close_unused(host)


def _tools(host: Host) -> list[McpTool]:
    return [each for each in host.registry if isinstance(each, McpTool)]


def _close_unused(host: Host) -> None:
    in_use = {tool.server for tool in _tools(host)}
    for server in [each for each, owner in _owners.items() if owner is host and each not in in_use]:
        del _owners[server]
        bridge.block(server.close())


def _skill(host: Host, server: Server, described: dict[str, Any], marks: dict[str, bool]) -> Skill:
    if not described["tools"]:
        raise McpError(f"The MCP server {server.name} has no tools.")
    skill, taken = Skill(server.name, described["instructions"].strip()), set()
    for listed in described["tools"]:
        name = _identifier(listed["name"]) or "tool"
        while name.casefold() in taken:  # such as get-user beside get_user
            name += "_"
        taken.add(name.casefold())
        skill.functions.append(McpTool(host, server, listed, name, skill.name).changed(**marks))
    return skill


def _identifier(name: str) -> str:
    """A name that a template can call."""
    return re.sub(r"\W+", "_", name)
