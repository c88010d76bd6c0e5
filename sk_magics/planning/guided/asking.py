"""How a small model is asked: by example turns, which come first and never change, so a server reads them once."""

from collections.abc import Iterable
from typing import Any

from sk_magics.functions.function import Function
from sk_magics.models.gateway import Gateway

Turns = Iterable[tuple[str, str]]


async def ask(gateway: Gateway, system: str, turns: Turns, question: str, **settings: Any) -> str:
    """The model's answer to a question that follows earlier questions and their answers."""
    messages = [{"role": "system", "content": system}]
    for earlier, answer in turns:
        messages += [{"role": "user", "content": earlier}, {"role": "assistant", "content": answer}]
    messages.append({"role": "user", "content": question})
    request = {"messages": messages, "temperature": 0, "max_tokens": 200, "stop": None, **settings}
    reply = await gateway.complete(request, is_quiet=True)  # a sketch that runs on to the limit is no news to the user
    return reply.text.strip()


def signature(function: Function) -> str:
    """A function in one short line."""
    parameters = (each.name if each.required else f"{each.name}={each.default!r:.20}" for each in function.parameters)
    comment = f"  # {summary(function)}" if function.description else ""
    return f"{function.name}({', '.join(parameters)}){comment}"


def summary(function: Function) -> str:
    """The first sentence of a function's description."""
    return " ".join(function.description.split()).partition(". ")[0].rstrip(".")[:120]
