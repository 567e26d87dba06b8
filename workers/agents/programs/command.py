"""Any program as a model: the prompt on its standard input, the answer on its standard output."""

from evidence.estimates import most_tokens
from evidence.records import Trouble, Usage
from evidence.work import AgentWork
from workers.agents import answers
from workers.agents.models import argv_of
from workers.agents.programs import access
from workers.agents.programs.errors import how_it_ended
from workers.context import Context, CutOff, Failed
from workers.tools.processes import Ended, NotStarted, run_program


def refusal(work: AgentWork) -> str | None:
    model = work.model
    if not argv_of(model):
        return 'The command back end needs its program, as in command = ["my-agent", "--quiet"]. Check its quotes.'
    if model.read_only and access.may_write(work):
        return f'This command back end is read_only, so it can\'t have tools="{work.tools}". Leave out one of them.'
    if not model.read_only and work.tools != "all":
        return (
            f'The command back end can\'t enforce tools="{work.tools}". Give tools="all", or set read_only = true '
            "for the model if its program changes nothing."
        )
    if setting := ("base_url" if model.base_url else "max_output_tokens" if model.max_output_tokens else None):
        return f"The command back end can't honour {setting}. Give it to the program in its command."
    return access.unsupported(work, ())


def begin(work: AgentWork, context: Context) -> "Command":
    return Command(work, context)


class Command:
    """It remembers nothing, so each start is told the whole conversation."""

    def __init__(self, work: AgentWork, context: Context) -> None:
        self._work = work
        self._context = context
        self._argv = argv_of(work.model)
        self._environment = access.environment_without_logins(context)
        if (key := access.named_key(work.model)) and work.model.api_key_env:
            self._environment[work.model.api_key_env] = key
        self._said = [system] if (system := answers.system_prompt(work)) else []
        self._has_run = False
        self._answer = ""

    async def turn(self, text: str) -> str:
        context, writes = self._context, access.may_write(self._work)
        runs_once = writes and not context.request.call.idempotent
        if self._has_run and runs_once:
            return self._answer_again()
        self._said.append(text)
        prompt = "\n\n".join(self._said)
        context.count_turn()
        trouble: Trouble | None = None
        while True:
            await context.admit(most_tokens(prompt), trouble)
            if writes:
                await context.begin_effect()
            ended = await self._run(prompt)
            if ended.exit_code == 0:
                self._said.append(f"You answered:\n{ended.stdout}")
                self._answer = ended.stdout
                return ended.stdout
            if ended.stdout:
                context.transcribe("stdout", ended.stdout)
            trouble = Trouble("error", f"{self._argv[0]} {how_it_ended(ended, context)}")
            if runs_once:
                raise CutOff("provider-error", trouble.message)

    def state(self) -> None:
        return None

    def _answer_again(self) -> str:
        """A correction would repeat its effect, so the first answer stands."""
        self._context.transcribe("worker", "The program isn't started again, since the call is not idempotent.")
        return self._answer

    async def _run(self, prompt: str) -> Ended:
        context = self._context
        usage, context.usage = context.usage, Usage(cost=None)
        try:
            ended = await run_program(
                self._argv, context, environment=self._environment, stdin=prompt, transcribe=True, sweep=True
            )
        except NotStarted as error:
            context.usage, context.effect = usage, context.effect and self._has_run
            raise Failed("model-unavailable", f"{error} Install it there, or correct the model's command.") from None
        self._has_run, context.model = True, self._work.model.name or self._argv[0]
        return ended
