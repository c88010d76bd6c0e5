from langchain_core.caches import InMemoryCache
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI


class Client:
    def __init__(self, url, model):
        self.model = ChatOpenAI(model=model, base_url=url, api_key="none", use_responses_api=False)
        self.opposite = ChatPromptTemplate.from_template("Say the opposite: {input}") | self.model | StrOutputParser()

    def calls(self, texts):
        return [self.opposite.invoke(text) for text in texts]

    def map(self, texts, concurrency):
        if concurrency is None:
            return self.opposite.batch(texts, return_exceptions=True)
        return self.opposite.abatch(texts, {"max_concurrency": concurrency}, return_exceptions=True)

    def stream(self, text):
        return list(self.opposite.stream(text))

    def loop(self, text, tools, turns):
        from langchain.agents import create_agent

        state = create_agent(self.model, tools).invoke({"messages": [text]}, {"recursion_limit": 2 * turns + 1})
        return state["messages"][-1].content

    def open_cache(self):
        self.model.cache = self.model.cache or InMemoryCache()
