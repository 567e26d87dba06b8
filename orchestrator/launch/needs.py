"""The models and MCP servers that a project's settings name, as a question for any machine: can you use these?"""

from evidence.documents import Caps
from evidence.errors import Refused
from evidence.probes import Probe
from evidence.project import Project
from orchestrator.launch.models import Models
from orchestrator.launch.settings import read_settings


def probe_of(project: Project) -> tuple[Probe, dict[str, str]]:
    """With what is wrong in the settings of those that are left out, by name."""
    settings = read_settings(project)
    models = Models(settings, project.root, Caps(), None, None)
    probe, problems = Probe({}, {name: models.mcp_server(name) for name in settings.mcp}), {}
    for name in dict.fromkeys(filter(None, [models.default, *settings.models, *settings.roles.values()])):
        try:
            probe.models[name] = models.resolve(name)[0]
        except Refused as refusal:
            problems[name] = str(refusal)
    return probe, problems
