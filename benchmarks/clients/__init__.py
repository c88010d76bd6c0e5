"""One module for each client, with a class `Client` that does the workloads as that client's docs show."""

import asyncio


async def gathered(call, texts, concurrency):
    """A map for the clients that have none. A row that fails gives its error."""
    turns = asyncio.Semaphore(concurrency or 64)

    async def one(text):
        async with turns:
            return await call(text)

    return await asyncio.gather(*map(one, texts), return_exceptions=True)
