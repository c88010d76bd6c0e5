"""Functions shaped like prompts: untyped, with the text as `input`. Each returns a record of its call."""


def summarize(input) -> str:
    """Summarize a text"""
    return f"summarize({input})"


def translate(input, language) -> str:
    """Translate a text into a language"""
    return f"translate({input}, {language.lower()})"


def opposite(input) -> str:
    """Rewrite a text so that it means the opposite"""
    return f"opposite({input})"


def pirate(input) -> str:
    """Say it like a pirate"""
    return f"pirate({input})"


def poem(input) -> str:
    """Write a short poem about a topic"""
    return f"poem({input})"


def proofread(input) -> str:
    """Fix spelling and grammar"""
    return f"proofread({input})"


def sentiment(input) -> str:
    """Tell whether a text is positive or negative"""
    return f"sentiment({input})"


def make_title(input) -> str:
    return f"make_title({input})"


def compare(first, second) -> str:
    """Describe how two texts differ"""
    return f"compare({first}, {second})"


def email(input, recipient) -> str:
    """Draft an email to someone"""
    return f"email({input}, {recipient})"


def shout(text: str) -> str:
    """Write a text in upper case."""
    return text.upper()
