"""What the fork server imports, once."""

import gc
import importlib

from workers.agents.models import quiet_libraries

quiet_libraries()
for name in (
    "orchestrator.cli.main",
    "orchestrator.cli.asking",
    "orchestrator.launch.life",
    "orchestrator.dispatch.cluster",
    "orchestrator.dispatch.embedded",
    "workers.agents.builtin",
    "workers.cluster.process",
    "bs4",
    "genai_prices.data",
    "openai.resources.chat",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
    "aiohttp",
):
    importlib.import_module(name)
gc.freeze()
