"""Runs natively: python3 -m unittest"""

import unittest

from berth import Claim, Context, GroupRequest
from policy import ByTeam


class ByTeamTest(unittest.TestCase):
    def test_a_team_shares_across_namespaces(self) -> None:
        claims = [
            Claim("shop", "web", labels={"team": "red"}),
            Claim("blog", "web", labels={"team": "red"}),
            Claim("blog", "admin"),
        ]
        groups = ByTeam().group(Context(), GroupRequest(claims)).groups
        self.assertEqual(groups["team/red"].members, ["Ingress/shop/web", "Ingress/blog/web"])
        self.assertEqual(groups["team/shared"].members, ["Ingress/blog/admin"])
