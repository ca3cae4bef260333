"""Opens each model once. Whatever can be refused without a call is refused here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from misremember.core.errors import InputError, RunError, not_installed
from misremember.core.trial import ModelSpec
from misremember.models.base import Backend, Transport
from misremember.models.providers import Environment, access_for, provider_of

if TYPE_CHECKING:
    from misremember.models.retry import Gate


@dataclass
class ModelPool:
    env: Environment = field(repr=False)
    transport: Transport = field(default_factory=Transport)
    log: Callable[[str], None] = lambda line: None
    _models: dict[ModelSpec, Backend] = field(default_factory=dict)
    _gates: dict[str, "Gate"] = field(default_factory=dict, repr=False)
    _halted: RunError | None = None

    async def __aenter__(self) -> "ModelPool":
        return self

    async def __aexit__(self, *_: object) -> None:
        for model in self._models.values():
            await model.close()

    def halt(self, reason: RunError) -> None:
        """Let calls in flight finish, and start no more."""
        self._halted = self._halted or reason

    def check_in(self) -> None:
        if self._halted:
            raise self._halted.with_traceback(None)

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
        access = access_for(spec, self.env) if provider.url else None
        adapter: Callable[..., Backend] = resolve_name(f"misremember.models.{provider.adapter}")
        if access is None:
            return adapter(spec, transport.concurrency, self.check_in)
        from misremember.models.retry import Gate, HostedModel, RetryPolicy

        gate = self._gates.setdefault(access.base_url, Gate(transport.concurrency))
        policy = RetryPolicy(spec, access, gate, transport, self.log, self.check_in)
        return HostedModel(adapter(spec, access, transport.timeout), policy)
