"""Opens each model once. Whatever can be refused without a call is refused here."""

from collections.abc import Callable
from dataclasses import dataclass, field

from misremember.errors import InputError, RunError
from misremember.models.access import Access, Environment, access_for
from misremember.models.base import HOSTED, Backend, ModelSpec
from misremember.models.gate import Gate
from misremember.models.mock import MockModel


@dataclass(frozen=True)
class Transport:
    """How calls travel. None of it changes a reply."""

    concurrency: int = 8
    attempts: int = 8
    timeout: float = 180.0


def not_installed(what: str, error: ImportError, extra: str = "") -> InputError:
    target = f"'.[{extra}]'" if extra else "."
    return InputError(
        f"{what} needs the package {error.name}; in the misremember checkout run: "
        f"pip install {target}"
    )


@dataclass
class ModelPool:
    env: Environment = field(repr=False)
    transport: Transport = Transport()
    log: Callable[[str], None] = lambda line: None
    _models: dict[ModelSpec, Backend] = field(default_factory=dict)
    _gates: dict[str, Gate] = field(default_factory=dict, repr=False)
    _halted: str = ""

    async def __aenter__(self) -> "ModelPool":
        return self

    async def __aexit__(self, *_: object) -> None:
        for model in self._models.values():
            await model.close()

    def halt(self, reason: str) -> None:
        """Let calls in flight finish, and start no more."""
        self._halted = self._halted or reason

    def check_in(self) -> None:
        if self._halted:
            raise RunError(self._halted)

    def open(self, spec: ModelSpec) -> Backend:
        if spec not in self._models:
            try:
                self._models[spec] = self._build(spec)
            except ImportError as error:
                extra = "local" if spec.provider == "local" else ""
                raise not_installed(spec.label, error, extra) from None
        return self._models[spec]

    def _build(self, spec: ModelSpec) -> Backend:
        if spec.provider in HOSTED:
            access = access_for(spec, self.env)
            backend = _adapter(spec.provider)(spec, access, self.transport.timeout)
            from misremember.models.retry import Retrying

            gate = self._gates.setdefault(access.base_url, Gate(self.transport.concurrency))
            attempts, timeout = self.transport.attempts, self.transport.timeout
            return Retrying(backend, spec, access, gate, attempts, timeout, self.log, self.check_in)
        if spec.provider == "local":
            from misremember.models.local import LocalModel

            return LocalModel(spec, self.transport.concurrency, self.check_in)
        return MockModel(spec.name)


def _adapter(provider: str) -> Callable[[ModelSpec, Access, float], Backend]:
    if provider == "openai":
        from misremember.models.openai_api import OpenAIModel

        return OpenAIModel
    if provider == "anthropic":
        from misremember.models.anthropic_api import AnthropicModel

        return AnthropicModel
    from misremember.models.gemini_api import GeminiModel

    return GeminiModel
