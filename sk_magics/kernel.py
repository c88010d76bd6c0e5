"""The facade: one object that holds a set of functions and a way to a model."""

import functools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError, require, warn
from sk_magics.base.paths import PathLike
from sk_magics.base.usage import Usage
from sk_magics.chat.chat import Chat, converse, saved_messages
from sk_magics.chat.reducers import Reducer
from sk_magics.chat.turn import StopOn
from sk_magics.functions.adding import Options, origin_of
from sk_magics.functions.approval import Approver, checked_approver
from sk_magics.functions.discovery import Discovery, is_single_function
from sk_magics.functions.function import Function
from sk_magics.functions.metadata import Metadata, reshaped
from sk_magics.functions.registry import FunctionList, Registry, Selection, Skill
from sk_magics.functions.semantic import SemanticFunction, from_prompt
from sk_magics.models.config import Config
from sk_magics.models.endpoint import Key
from sk_magics.models.gateway import Gateway
from sk_magics.models.reply import Message, OnText, Reply, Request
from sk_magics.models.status import Status, status
from sk_magics.planning import loading, planner
from sk_magics.planning.plan import Plan
from sk_magics.recording.recording import Recording, mode_in_force
from sk_magics.tracing.trace import TraceLog

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

    from sk_magics.batch.estimate import Estimate
    from sk_magics.connectors.opentelemetry.export import TraceExport
    from sk_magics.memory.collection import Collection as MemoryCollection
    from sk_magics.memory.library import Library


class Kernel:
    """Functions, and the model that runs them. Making one is instant, and touches no network.

    Settings that are not given come from the environment, then from `.secret.env` and `.env`. With no endpoint
    anywhere, the embedded model is used. `approve` answers for functions that need approval. The other options are
    those of `configure`.

        kernel = Kernel(model="llama3", base_url="http://localhost:11434/v1")
    """

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        api_key: Key | None = None,
        embedding_model: str | None = None,
        *,
        approve: Approver | None = None,
        **options: Any,
    ) -> None:
        self.gateway, self.registry = Gateway(Config()), Registry()
        self.approve, self.is_shared = checked_approver(approve), False
        self.partial_results: Any = None  # the finished rows of the last map that was interrupted
        self.configure(model=model, base_url=base_url, api_key=api_key, embedding_model=embedding_model, **options)

    # The model

    def configure(self, **options: Any) -> None:
        """Change the constructor's settings, default sampling settings such as `temperature`, or any of these.

        api_key_env, api, tool_calling, timeout, max_retries, token_limit, dollar_limit, prices,
        requests_per_minute, tokens_per_minute. None puts a setting back to its default.
        """
        self.gateway.config = self.gateway.config.updated(**options)

    def status(self) -> Status:
        """The settings in force and where each came from, with the totals so far. It never holds a key."""
        return status(self.gateway)

    @property
    def usage(self) -> Usage:
        """What this kernel's live requests have used."""
        return self.gateway.live.spending.total

    @property
    def traces(self) -> TraceLog:
        """The latest runs. `traces[-1]` is the last."""
        return self.gateway.traces

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """A vector for each text."""
        if isinstance(texts, str):
            raise ArgumentError("embed takes a list of texts.")
        return [vector.tolist() for vector in bridge.block(self.gateway.embed(list(texts)))]

    @property
    def recording(self) -> Recording | None:
        return self.gateway.recording

    def record(self, path: PathLike | None, mode: str = "auto") -> Recording | None:
        """Keep model replies in a file, and replay them from it. The variable SK_RECORD overrides the mode.

        "auto" replays what is there and records the rest, "replay" never sends, "record" starts afresh, and "off"
        closes the recording.
        """
        chosen, current = mode_in_force(mode), self.gateway.recording
        resolved = None if path is None or chosen == "off" else Path(path).expanduser().resolve()
        if current and current.is_reusable_for(resolved, chosen):
            current.rewind()
            return current
        self.gateway.recording = Recording(resolved, chosen) if resolved else None
        if current:
            current.close()
        return self.gateway.recording

    # Functions

    def function(
        self,
        template: str,
        name: str | None = None,
        skill: str | None = None,
        description: str = "",
        returns: Any = str,
        *,
        parameters: Mapping[str, str] | None = None,
        defaults: Mapping[str, Any] | None = None,
        tools: Sequence[str] | None = None,
        **settings: Any,
    ) -> SemanticFunction:
        """Make a function of a prompt, and register it if it has a name.

        `parameters` describes the template's variables, and `defaults` gives them defaults. `tools` names skills or
        functions that the model may call. Other keywords are model settings, such as `temperature` or `model`.
        """
        function = from_prompt(
            self,
            template,
            name=name or "prompt",
            skill=skill,
            description=description,
            returns=returns,
            parameters=parameters or {},
            defaults=defaults or {},
            tools=tools,
            settings=settings,
        )
        if name:
            self.registry.add([function])
        return function

    def add(
        self,
        thing: Any = None,
        skill: str | None = None,
        metadata: Metadata | None = None,
        confirm: bool | Collection[str] = False,
        *,
        name: str | None = None,
        only: Collection[str] | None = None,
        exclude: Collection[str] = (),
        parallel: bool | Collection[str] = False,
        recorded: bool | Collection[str] = False,
    ) -> Any:
        """Register a function, a class, an instance, a module or a plan. Also a decorator.

        `confirm` asks for approval before each call, `parallel` lets calls overlap on threads, and `recorded` replays
        results from a recording. Each is true for all the functions, or lists their names.
        A function or plan gives its Function back, a class itself, and anything else its Skill.
        """
        options = Options(metadata, confirm, parallel, recorded)
        if thing is None:
            return functools.partial(self.add, skill=skill, name=name, only=only, exclude=exclude, **vars(options))
        if issubclass(type(thing), Plan):
            thing = thing.as_function(name or "plan", skill)
        skills = options.applied(Discovery(self, only, exclude).skills(thing, skill, name))
        self._register(skills, origin_of(thing, skills[0].name, name))
        if is_single_function(thing, name):
            return next(iter(skills[0]), thing)
        return thing if issubclass(type(thing), type) else skills[0]

    def import_skills(
        self, path: PathLike, skill: str | None = None, metadata: Metadata | None = None, *, run_python: bool = False
    ) -> list[Skill]:
        """Register the prompts in a folder of skills, a skill, a function's folder, a prompt file or a notebook.

        A bundled skill's name works too. Python files in a skill folder run only with `run_python`.
        """
        from sk_magics import formats

        skills = reshaped(formats.load_skills(self, path, skill=skill, run_python=run_python), metadata)
        self._register(skills, ("files", Path(path).resolve(), skill))
        return skills

    def import_core(
        self, name: str, skill: str | None = None, metadata: Metadata | None = None, **options: Any
    ) -> Skill:
        """Register a core skill: text, math, time, summary, files (`folder=`, `writable=`) or http (`hosts=`)."""
        from sk_magics import core_skills

        found = core_skills.core_skill(self, name, **options)
        skills = reshaped([found.renamed(skill) if skill else found], metadata)
        self._register(skills, ("core", skills[0].name))
        return skills[0]

    def export_skill(self, skill: str, path: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write a skill's prompts as Semantic Kernel files, in path/Skill/Function/."""
        from sk_magics import formats

        return formats.export_skill(self.registry.skill(skill), path, overwrite=overwrite)

    def _register(self, skills: Sequence[Skill], origin: Any) -> None:
        self.registry.add_skills(skills, origin)
        for skill in skills:
            if skill.skipped:
                warn(f"Skipped in {skill.name}:" + "".join(f"\n  {name}: {why}" for name, why in skill.skipped.items()))

    def __getitem__(self, name: str) -> Any:
        """A function by "skill.function", or by its own name if that is unique. Case is ignored."""
        return self.registry.get(name)

    def __contains__(self, name: str) -> bool:
        return self.registry.find(name) is not None

    @property
    def functions(self) -> FunctionList:
        return FunctionList(self.registry)

    @property
    def skills(self) -> dict[str, Skill]:
        return self.registry.skills()

    def remove(self, chosen: Selection) -> None:
        """Unregister functions or whole skills."""
        self.registry.remove(self.registry.select(chosen))

    # Plans and chats

    def plan(
        self,
        goal: str,
        /,
        *,
        skills: Selection | None = None,
        method: Literal["json", "guided"] | None = None,
        max_steps: int = planner.DEFAULT_MAX_STEPS,
        inputs: Mapping[str, Any] | None = None,
        **named_inputs: Any,
    ) -> Plan:
        """A checked plan for a goal. No function runs. Raises PlanError when no plan fits.

        The model sees the inputs' names, types and shapes only. `inputs` takes those whose names are options here.
        `method` is "guided" for small models, as the embedded one is, and "json" for capable ones.
        """
        brief, values = planner.Brief(goal, skills, method, max_steps), {**(inputs or {}), **named_inputs}
        return Plan(self, bridge.block(planner.draft(self, brief, values)), values, brief)

    def load_plan(self, text: str, /, **inputs: Any) -> Plan:
        """A checked plan from `Plan.to_json`, or from Semantic Kernel's plan XML."""
        plan = Plan(self, loading.load(text, self.registry, inputs), inputs)
        plan.raise_problems()
        return plan

    def chat(
        self,
        system: str | None = None,
        tools: Selection | None = None,
        reducer: Reducer | None = None,
        max_turns: int = 50,
        stop_on: StopOn | None = None,
        approve: Approver | None = None,
        messages: Sequence[Message] | None = None,
        **settings: Any,
    ) -> Chat:
        """A conversation in which the model may call the skills and functions in `tools`, and no others.

        Other keywords are `one_call_per_turn`, `max_result_characters`, and model settings.
        """
        chat = Chat(self, messages or ())
        chat.configure(
            system, tools=tools, reducer=reducer, max_turns=max_turns, stop_on=stop_on, approve=approve, **settings
        )
        return chat

    def load_chat(self, path: PathLike, **options: Any) -> Chat:
        """A chat that goes on from `Chat.save`. The file holds messages only, so give `tools` and the rest again."""
        return self.chat(messages=saved_messages(path), **options)

    # Memory and connectors

    def memory(
        self, name: str = "generic", path: PathLike | None = None, *, reembed: bool = False
    ) -> "MemoryCollection":
        """A named collection of texts that are recalled by meaning. Opening one registers the skill `memory`.

        It lives in the SQLite file at `path`, or else in memory. One that was embedded with another model is refused,
        unless `reembed` lets it be embedded again.
        """
        return self.collections.open(name, path, reembed=reembed)

    @functools.cached_property
    def collections(self) -> "Library":
        """The memory collections that are open."""
        require("numpy", extra="memory")
        from sk_magics.memory.library import Library

        return Library(self)

    def add_mcp(
        self,
        server: str | Sequence[PathLike],
        skill: str | None = None,
        metadata: Metadata | None = None,
        *,
        trusted: bool = False,
        parallel: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: PathLike | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 120,
    ) -> Skill:
        """Register the tools of an MCP server, given as a URL or a command. They need approval unless it is `trusted`.

        A command gets `env` and few of this process's variables. `timeout` is in seconds, for each request.
        """
        from sk_magics.connectors.mcp.address import Address
        from sk_magics.connectors.mcp.skill import add_server

        address = Address(server, env, headers, cwd)
        return add_server(self, address, skill, metadata, timeout, confirm=not trusted, parallel=parallel)

    def export_traces(
        self,
        to: "str | TracerProvider | None" = None,
        *,
        headers: Mapping[str, str] | None = None,
        content: bool = False,
    ) -> "TraceExport":
        """Send each run as OpenTelemetry spans to a collector's URL or a provider; by default, the configured one.

        Prompts, replies, arguments, results and error messages are left out unless `content` is true.
        """
        require("opentelemetry.exporter.otlp.proto.http", extra="otel")
        from sk_magics.connectors.opentelemetry.export import TraceExport

        return TraceExport(self.gateway, to, headers, content)

    # What functions reach through their kernel

    def _map(self, function: Function, rows: Any, constants: Mapping[str, Any], **options: Any) -> Any:
        from sk_magics.batch.mapping import map_rows

        return map_rows(function, rows, constants, functools.partial(setattr, self, "partial_results"), **options)

    def _estimate(self, function: Function, rows: Any, constants: Mapping[str, Any]) -> "Estimate":
        from sk_magics.batch.estimate import estimate

        return estimate(function, rows, constants)

    async def _converse(self, request: Request, tools: Sequence[Function], on_text: OnText | None) -> Reply:
        return await converse(self, request, tools, on_text)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the settings, but no key and no function. The other side finds its own key."""
        recording = self.gateway.recording
        opened = (recording.path, "replay" if recording.mode == "replay" else "auto") if recording else None
        return _unpickled, (self.gateway.portable_config(), opened)

    def __repr__(self) -> str:
        return f"<Kernel with {len(self.registry)} function{'' if len(self.registry) == 1 else 's'}>"


def _unpickled(config: Config, recording: tuple[Path, str] | None) -> Kernel:
    kernel = Kernel()
    kernel.gateway.config = config
    if recording:
        kernel.record(*recording)
    return kernel


@functools.cache
def get_kernel() -> Kernel:
    """The kernel that the magics use."""
    kernel = Kernel()
    kernel.is_shared = True
    return kernel
