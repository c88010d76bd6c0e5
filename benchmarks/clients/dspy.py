"""Calls go straight to `dspy.LM` where they can, since that is faster than through `dspy.Predict`."""

from dspy import LM, ChatAdapter, Predict, ReAct, configure, configure_cache, context, streamify

from clients import gathered


class Client:
    def __init__(self, url, model):
        self.lm = LM(f"openai/{model}", model_type="chat", api_base=url, api_key="none", cache=False)
        configure(lm=self.lm)

    def calls(self, texts):
        return [self.lm(f"Say the opposite: {text}")[0] for text in texts]

    async def call(self, text):
        return (await self.lm.acall(f"Say the opposite: {text}"))[0]

    def map(self, texts, concurrency):
        if concurrency:
            return gathered(self.call, texts, concurrency)
        rows = [{"text": text} for text in texts]
        return [each and each.answer for each in Predict("text -> answer").batch(rows, disable_progress_bar=True)]

    async def stream(self, text):
        program = streamify(Predict("text -> answer"), is_async_program=True)
        return [each async for each in program(text=text)]

    def loop(self, text, tools, turns):
        with context(adapter=ChatAdapter(use_native_function_calling=True)):
            return ReAct("question -> answer", tools, max_iters=turns)(question=text).answer

    def open_cache(self):
        configure_cache(enable_memory_cache=False, disk_cache_dir="replies")
        self.lm.cache = True
