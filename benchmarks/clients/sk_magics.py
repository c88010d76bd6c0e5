from sk_magics import Kernel


class Client:
    def __init__(self, url, model):
        self.kernel = Kernel(model=model, base_url=url, api_key="none")
        self.opposite = self.kernel.function("Say the opposite: {{$input}}", name="opposite")

    def calls(self, texts):
        return [self.opposite(text) for text in texts]

    def map(self, texts, concurrency):
        return self.opposite.map(texts, concurrency, errors="null")

    def stream(self, text):
        return list(self.opposite.stream(text))

    def loop(self, text, tools, turns):
        for tool in tools:
            self.kernel.add(tool, skill="pages")
        return self.kernel.chat(tools=["pages"], max_turns=turns).send(text).value

    def open_cache(self):
        self.kernel.record(None)
        self.kernel.record("replies.jsonl")
