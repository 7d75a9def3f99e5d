// Runs natively: npm test

import assert from "node:assert/strict";
import { test } from "node:test";
import { context, groupRequest, ingress } from "./berth-testing.js";
import ByTeam from "./policy.js";

test("a team shares across namespaces", () => {
  const labels = new Map([["team", "red"]]);
  const claims = [ingress("shop", "web", { labels }), ingress("blog", "web", { labels }), ingress("blog", "admin")];
  const { groups } = new ByTeam({}).group(context, groupRequest(claims));
  assert.deepEqual(groups.get("team/red")?.members, ["Ingress/shop/web", "Ingress/blog/web"]);
  assert.deepEqual(groups.get("team/shared")?.members, ["Ingress/blog/admin"]);
});
