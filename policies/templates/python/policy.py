"""Ingresses with one `team` label share a load balancer. Nothing may be public without a team."""

from dataclasses import dataclass

import berth


@dataclass
class ByTeam(berth.Policy):
    """The fields are the settings."""

    NAME = "my-policy"
    VERSION = "0.1.0"
    SETTINGS_SCHEMA = '{"type": "object", "additionalProperties": false, "properties": {"label": {"type": "string"}}}'

    label: str = "team"

    def __post_init__(self) -> None:
        if not isinstance(self.label, str):
            raise TypeError("label must be a string")

    def group(self, context: berth.Context, request: berth.GroupRequest) -> berth.Answer:
        answer = berth.Answer()
        for claim in request.claims:
            team = claim.labels.get(self.label)
            # A group that it names may be public.
            if not team and (claim.scheme == "internet-facing" or claim.requested_group):
                answer.refuse(claim, f"to be internet-facing or to join a group it needs the label {self.label}")
            elif not answer.grant_request(claim):
                team = team or "shared"
                answer.join(claim, f"team/{team}").tags["team"] = team
        return answer

    def name(self, context: berth.Context, request: berth.NameRequest) -> str:
        return berth.name_preferring(f"{context.cluster_id}-{request.group.key.partition('/')[2]}", request)


POLICY = ByTeam
