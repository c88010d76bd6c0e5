from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient

from clients import gathered


class Client:
    def __init__(self, url, model):
        self.service = OpenAIChatCompletionClient(model=model, base_url=url, api_key="none")
        self.agent = Agent(self.service)

    async def call(self, text):
        return (await self.agent.run(f"Say the opposite: {text}")).text

    async def calls(self, texts):
        return [await self.call(text) for text in texts]

    def map(self, texts, concurrency):
        return gathered(self.call, texts, concurrency)

    async def stream(self, text):
        return [update.text async for update in self.agent.run(f"Say the opposite: {text}", stream=True)]

    async def loop(self, text, tools, turns):
        self.service.function_invocation_configuration["max_iterations"] = turns
        return (await Agent(self.service, tools=tools).run(text)).text
