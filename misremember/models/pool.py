"""Opens each model once. Whatever can be refused without a call is refused here."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from misremember.core.errors import InputError, RunError, not_installed
from misremember.core.trial import MOCK, ModelSpec
from misremember.models.access import access_for, making_client
from misremember.models.base import Backend, Transport
from misremember.models.providers import Environment, provider_of

if TYPE_CHECKING:
    from misremember.models.gate import Gate

_FLEX_TIMEOUT = 900.0  # the cheap tier may take a quarter of an hour


@dataclass
class ModelPool:
    env: Environment = field(repr=False)
    transport: Transport = field(default_factory=Transport)
    log: Callable[[str], None] = lambda line: None
    _models: dict[ModelSpec, Backend] = field(default_factory=dict)
    _gates: dict[str, "Gate"] = field(default_factory=dict, repr=False)
    halted: RunError | None = None

    async def __aenter__(self) -> "ModelPool":
        return self

    async def __aexit__(self, *_: object) -> None:
        for model in self._models.values():
            await model.close()

    def halt(self, reason: RunError) -> None:
        """Let calls in flight finish, and start no more."""
        self.halted = self.halted or reason

    def check_in(self) -> None:
        if self.halted:
            raise self.halted.with_traceback(None)

    def open(self, spec: ModelSpec) -> Backend:
        if spec not in self._models:
            try:
                self._models[spec] = self._build(spec)
            except ImportError as error:
                raise not_installed(spec.label, error, provider_of(spec).extra) from None
        return self._models[spec]

    def _build(self, spec: ModelSpec) -> Backend:
        provider, transport = provider_of(spec), self.transport
        if not provider.adapter:
            raise InputError(f"{spec.label} cannot be called; name another model with --model")
        if spec.settings and not provider.url and spec.provider != MOCK:
            raise InputError(
                f"{spec.label}: reasoning and options are fields of a request to a server; "
                "serve the model, or leave them unset"
            )
        access = access_for(spec, self.env) if provider.url else None
        adapter: Callable[..., Backend] = resolve_name(f"misremember.models.{provider.adapter}")
        if access is None:
            return adapter(spec, transport.concurrency, self.check_in)
        from misremember.models.gate import Gate
        from misremember.models.retry import HostedModel, RetryPolicy

        if spec.tier == "flex" and transport.timeout == Transport.timeout:
            transport = replace(transport, timeout=_FLEX_TIMEOUT)
        gate = self._gates.setdefault(access.base_url, Gate(transport.concurrency))
        policy = RetryPolicy(spec, access, gate, transport, self.log, self.check_in)
        with making_client(spec):
            return HostedModel(adapter(spec, access, transport.timeout), policy)
