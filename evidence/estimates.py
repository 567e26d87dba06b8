"""The most tokens that text can take, so that spend can be reserved with no tokenizer."""

# Roles, separators and a provider's own preamble, for one message or tool.
FRAME_TOKENS = 32
# Providers explain tools and structured output to the model in words of their own, and bill for them.
PREAMBLE_TOKENS = 800


def most_tokens(text: str) -> int:
    """A token is at least a byte."""
    return FRAME_TOKENS + (len(text) if text.isascii() else len(text.encode(errors="replace")))
