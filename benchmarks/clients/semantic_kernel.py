from openai import AsyncOpenAI
from semantic_kernel import Kernel
from semantic_kernel.connectors.ai import FunctionChoiceBehavior
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion, OpenAIChatPromptExecutionSettings
from semantic_kernel.contents import ChatHistory
from semantic_kernel.functions import kernel_function

from clients import gathered


class Client:
    def __init__(self, url, model):
        self.kernel = Kernel()
        self.service = OpenAIChatCompletion(model, async_client=AsyncOpenAI(base_url=url, api_key="none"))
        self.kernel.add_service(self.service)
        self.opposite = self.kernel.add_function(
            "style", function_name="opposite", prompt="Say the opposite: {{$input}}"
        )

    async def call(self, text):
        return str(await self.kernel.invoke(self.opposite, input=text))

    async def calls(self, texts):
        return [await self.call(text) for text in texts]

    def map(self, texts, concurrency):
        return gathered(self.call, texts, concurrency)

    async def stream(self, text):
        return [str(pieces[0]) async for pieces in self.kernel.invoke_stream(self.opposite, input=text)]

    async def loop(self, text, tools, turns):
        self.kernel.add_functions("pages", [kernel_function(tool) for tool in tools])
        choice = FunctionChoiceBehavior.Auto(
            filters={"included_plugins": ["pages"]}, maximum_auto_invoke_attempts=turns
        )
        history, settings = ChatHistory(), OpenAIChatPromptExecutionSettings(function_choice_behavior=choice)
        history.add_user_message(text)
        return str(await self.service.get_chat_message_content(history, settings, kernel=self.kernel))
