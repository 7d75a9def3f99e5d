"""Turns the host's calls into calls of policy.POLICY. Its imports exist only inside `berth policy build`."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import berth
from componentize_py_types import Err
from policy import POLICY
from wit_world import exports
from wit_world.imports import host, types

T = TypeVar("T")

berth.write_log = host.log


def _read(kind: Any, record: object) -> Any:
    """The SDK's dataclass `kind`, from the record of the same name."""
    values = {field.name: getattr(record, field.name) for field in fields(kind)}
    return kind(**{name: _convert(name, value) for name, value in values.items()})


def _convert(name: str, value: Any) -> Any:
    if name in ("labels", "annotations", "tags", "extra"):
        return dict(value)
    if name == "namespaces":
        return {one.name: _read(berth.Namespace, one) for one in value}
    if isinstance(value, list):
        return [_convert("", one) for one in value]
    if hasattr(value, "extra"):
        return _read(getattr(berth, type(value).__name__), value)
    return value


def _text(what: str, value: object) -> str:
    """A value of the wrong type would trap on its way out, with no message."""
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {value!r}")
    return value


def _pairs(what: str, pairs: dict[str, str]) -> list[tuple[str, str]]:
    return [(_text(f"the key of a {what}", key), _text(f"the {what} {key}", value)) for key, value in pairs.items()]


def _time(time: int | None) -> int | None:
    return None if time is None else min(max(int(time), 0), 2**63)


def _group(group: berth.Group) -> types.Group:
    return types.Group(
        key=_text("a key", group.key),
        members=[_text("a member", member) for member in group.members],
        overflow=_text("overflow", group.overflow),
        tags=_pairs("tag", group.tags),
        resource_prefix=None if group.resource_prefix is None else _text("resource_prefix", group.resource_prefix),
        annotations=_pairs("group annotation", group.annotations),
        extra=[],
    )


def _grouping(answer: berth.Answer) -> types.Grouping:
    return types.Grouping(
        groups=[_group(group) for group in answer.groups.values()],
        refusals=[types.Refusal(one.claim, one.verdict, _text("a reason", one.reason), []) for one in answer.refusals],
        notes=_pairs("note", answer.notes),
        ask_again_at=_time(answer.ask_again_at),
        extra=[],
    )


def _retirement(answer: berth.Retirement) -> types.Retirement:
    verdict, reason = _text("a verdict", answer.verdict), _text("a reason", answer.reason)
    return types.Retirement(verdict, reason, _time(answer.ask_again_at), [])


def _call(settings: str, work: Callable[[berth.Policy], T]) -> T:
    try:
        return work(POLICY(**json.loads(settings)))
    except Exception as error:
        raise Err(f"{type(error).__name__}: {error}{_place(error)}") from error


def _place(error: Exception) -> str:
    """The last line of the author's own that the error passed. The traceback module would try to read files."""
    place, trace = "", error.__traceback__
    while trace:
        if trace.tb_frame.f_globals.get("__name__") == POLICY.__module__:
            place = f" (policy.py, line {trace.tb_lineno})"
        trace = trace.tb_next
    return place


class Decide(exports.Decide):
    def describe(self) -> types.Description:
        return types.Description(POLICY.NAME, POLICY.VERSION, POLICY.SETTINGS_SCHEMA, [])

    def check_settings(self, settings: str) -> None:
        _call(settings, lambda _: None)

    def group(self, context: types.Context, request: types.GroupRequest) -> types.Grouping:
        arguments = _read(berth.Context, context), _read(berth.GroupRequest, request)
        return _call(context.settings, lambda policy: _grouping(policy.group(*arguments)))

    def name(self, context: types.Context, request: types.NameRequest) -> str:
        arguments = _read(berth.Context, context), _read(berth.NameRequest, request)
        return _call(context.settings, lambda policy: _text("a name", policy.name(*arguments)))

    def retire(self, context: types.Context, request: types.RetireRequest) -> types.Retirement:
        arguments = _read(berth.Context, context), _read(berth.RetireRequest, request)
        return _call(context.settings, lambda policy: _retirement(policy.retire(*arguments)))
