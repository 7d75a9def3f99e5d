// Ingresses with one `team` label share a load balancer. Nothing may be public without a team.

/** @import { Context, GroupRequest, NameRequest } from "./berth.js" */
import { Answer, namePreferring, Policy } from "./berth.js";

export default class ByTeam extends Policy {
  static description = {
    name: "my-policy",
    version: "0.1.0",
    settingsSchema: { type: "object", additionalProperties: false, properties: { label: { type: "string" } } },
  };

  /** @param {Record<string, unknown>} settings */
  constructor({ label = "team", ...unknown }) {
    super();
    if (Object.keys(unknown).length > 0) throw new Error(`unknown settings: ${Object.keys(unknown)}`);
    if (typeof label !== "string") throw new Error("label must be a string");
    this.label = label;
  }

  /** @param {Context} _context @param {GroupRequest} request */
  group(_context, request) {
    const answer = new Answer();
    for (const claim of request.claims) {
      const team = claim.labels.get(this.label);
      // A group that it names may be public.
      if (!team && (claim.scheme === "internet-facing" || claim.requestedGroup)) {
        answer.refuse(claim, `to be internet-facing or to join a group it needs the label ${this.label}`);
      } else if (!answer.grantRequest(claim)) {
        answer.join(claim, `team/${team || "shared"}`).tags.set("team", team || "shared");
      }
    }
    return answer;
  }

  /** @param {Context} context @param {NameRequest} request */
  name(context, request) {
    return namePreferring(`${context.clusterId}-${request.group.key.replace(/^\w+\//, "")}`, request);
  }
}
