"""Write a Berth policy in Python: subclass Policy, and set POLICY to that class in policy.py.

wit/policy.wit explains every field. The defaults here are for unit tests. Import modules at the top of a file:
the sandbox has no files to import from later.
"""

import hashlib
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

Overflow = Literal["split", "refuse"]
Level = Literal["debug", "info", "warn", "error"]

_MAX_KEY_BYTES = 256
_HASH_LENGTH = 7


@dataclass
class Context:
    cluster_id: str = "playground"
    region: str = "eu-central-1"
    now: int = 1_800_000_000
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Cost:
    rules: int = 1
    certificates: int = 0
    target_groups: int = 1
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Placement:
    load_balancer: str
    key: str
    note: str = ""
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Claim:
    namespace: str
    name: str
    kind: str = "Ingress"
    class_: str | None = None
    created: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    hosts: list[str] = field(default_factory=list)
    named_certificates: list[str] = field(default_factory=list)
    discovered_certificates: list[str] = field(default_factory=list)
    load_balancer_type: str = "application"
    scheme: str = "internal"
    ports: list[int] = field(default_factory=lambda: [80])
    requested_group: str | None = None
    shares: bool = True
    compatibility: str = ""
    cost: Cost = field(default_factory=Cost)
    state: str = "wanted"
    placement: Placement | None = None
    extra: dict[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"{self.kind}/{self.namespace}/{self.name}"


@dataclass
class Namespace:
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class LoadBalancer:
    id: str
    name: str
    key: str
    shard: int = 0
    load_balancer_type: str = "application"
    scheme: str = "internal"
    created: int = 0
    members: list[str] = field(default_factory=list)
    tags: dict[str, str] = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Quotas:
    per_load_balancer: Cost = field(default_factory=lambda: Cost(100, 25, 100))
    usable: Cost = field(default_factory=lambda: Cost(95, 24, 95))
    load_balancers: int = 50
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class GroupRequest:
    claims: list[Claim]
    namespaces: dict[str, Namespace] = field(default_factory=dict)
    load_balancers: list[LoadBalancer] = field(default_factory=list)
    quotas: Quotas = field(default_factory=Quotas)
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Group:
    key: str
    overflow: Overflow = "split"
    members: list[str] = field(default_factory=list)
    tags: dict[str, str] = field(default_factory=dict)
    resource_prefix: str | None = None
    annotations: dict[str, str] = field(default_factory=dict)


@dataclass
class NameRequest:
    group: Group
    certificates: list[str] = field(default_factory=list)
    load_balancer_type: str = "application"
    scheme: str = "internal"
    shard: int = 0
    attempt: int = 0
    max_length: int = 32
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class RetireRequest:
    load_balancer: LoadBalancer
    empty_since: int
    former_members: list[str] = field(default_factory=list)
    extra: dict[str, str] = field(default_factory=dict)


@dataclass
class Retirement:
    """After `keep`, the host asks again only at `ask_again_at`, or when the policy or its input changes."""

    verdict: Literal["keep", "delete"]
    reason: str
    ask_again_at: int | None = None


@dataclass
class Refusal:
    claim: str
    verdict: Literal["refuse", "evict"]
    reason: str


@dataclass
class Answer:
    """Answer for each claim exactly once. A note, set by claim id, comes back in the claim's placement."""

    groups: dict[str, Group] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    ask_again_at: int | None = None

    def join(self, claim: Claim, key: str, overflow: Overflow = "split") -> Group:
        """Puts the claim in the group with this key. The first member's `overflow` counts."""
        if len(key.encode()) > _MAX_KEY_BYTES:
            digest = _sha1(key)
            key = key.encode()[: _MAX_KEY_BYTES - len(digest)].decode(errors="ignore") + digest
        group = self.groups.setdefault(key, Group(key, overflow))
        group.members.append(claim.id)
        return group

    def grant_request(self, claim: Claim) -> Group | None:
        """Places a claim that names a group, asks not to share or is a Service, as the built-in policies do."""
        if claim.requested_group is not None:
            return self.join(claim, f"group/{claim.requested_group}", "refuse")
        return None if claim.shares and claim.kind == "Ingress" else self.join(claim, claim.id)

    def refuse(self, claim: Claim, reason: str) -> None:
        """Stops a new claim or an edit. What is being served stays."""
        self.refusals.append(Refusal(claim.id, "refuse", reason))

    def evict(self, claim: Claim, reason: str) -> None:
        """Takes the claim down, even if it is being served."""
        self.refusals.append(Refusal(claim.id, "evict", reason))


class Policy(ABC):
    """Made anew for each call, with the settings as keyword arguments. An exception becomes an error message."""

    NAME: ClassVar[str]
    VERSION: ClassVar[str]
    SETTINGS_SCHEMA: ClassVar[str] = '{"type": "object"}'

    @abstractmethod
    def group(self, context: Context, request: GroupRequest) -> Answer:
        """Decides which claims share a load balancer."""

    def name(self, context: Context, request: NameRequest) -> str:
        """Names a new load balancer."""
        return name_by_key(context.cluster_id, request)

    def retire(self, context: Context, request: RetireRequest) -> Retirement:
        """Decides what becomes of a load balancer that has no members."""
        return delete_after(300, context, request)


def delete_after(seconds: int, context: Context, request: RetireRequest) -> Retirement:
    due = request.empty_since + seconds
    if context.now >= due:
        return Retirement("delete", f"it has had no members for {seconds} seconds")
    return Retirement("keep", f"an empty load balancer is kept for {seconds} seconds", due)


def name_by_key(prefix: str, request: NameRequest) -> str:
    """A legal name: as much of the end of `prefix` as fits, and a hash of the key, the shard and the attempt."""
    digest = _sha1(f"{request.group.key}\n{request.shard}\n{request.attempt}")[:_HASH_LENGTH]
    name = re.sub("[^A-Za-z0-9]+", "-", f"{prefix}-{digest}")[-request.max_length :]
    return re.sub("(?i)^(-|internal-)+", "", name)


def name_preferring(name: str, request: NameRequest) -> str:
    """`name` itself for a group's first load balancer, if it is legal and free. Otherwise as name_by_key."""
    is_legal = len(name) <= request.max_length and re.fullmatch("(?ai)(?!-|internal-)[a-z0-9-]*[a-z0-9]", name)
    return name if is_legal and request.shard == request.attempt == 0 else name_by_key(name, request)


def _sha1(text: str) -> str:
    return hashlib.sha1(text.encode()).hexdigest()


def _print(level: str, message: str) -> None:
    print(f"{level}: {message}", file=sys.stderr)


write_log: Callable[[str, str], None] = _print


def log(level: Level, message: str) -> None:
    """Writes to the controller's log, or to standard error in a unit test. `print` traps in the sandbox."""
    write_log(level, str(message))
