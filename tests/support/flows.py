"""Bodies of workflows that many tests use."""

FAN_OUT = 'return await run.pipeline(run.items(), lambda item: run.agent(item, label="work"))'

TWO_STAGES = """
first = lambda item: run.agent(item, label="first")
second = lambda text: run.agent(text, label="second")
return await run.pipeline(run.items(), first, second)
"""

RUN = ("run", "flow.py", "--items", "items.txt")
RESUME = ("run", "--resume", "last")


def answers(items):
    return [f"re: {item}" for item in items]
