// Turns the host's calls into calls of policy.js. Its first import exists only inside `berth policy build`.

/** @import * as wit from "berth:policy/types@1.0.0" */
/** @import { Answer, Group, Policy, Retirement } from "./berth.js" */
import { log } from "berth:policy/host@1.0.0";
import { output } from "./berth.js";
import Chosen from "./policy.js";

output.write = log;

const PAIRS = new Set(["labels", "annotations", "tags", "extra"]);

/** Changes the host's input, in place, into the SDK's. @param {any} value @returns {any} */
function read(value) {
  if (typeof value === "bigint") return Number(value);
  if (value === null || typeof value !== "object") return value ?? undefined;
  if (Array.isArray(value)) return value.map(read);
  for (const name in value) value[name] = PAIRS.has(name) ? new Map(value[name]) : read(value[name]);
  if (value.namespaces) value.namespaces = new Map(value.namespaces.map((/** @type {any} */ one) => [one.name, one]));
  return value;
}

/** A value of the wrong type would trap on its way out, with no message. @param {string} what @param {unknown} value */
function text(what, value) {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, not ${value}`);
  return value;
}

/** @param {string} what @param {Map<string, string>} map @returns {wit.Pairs} */
function pairs(what, map) {
  return [...map].map(([key, value]) => [text(`the key of a ${what}`, key), text(`the ${what} ${key}`, value)]);
}

/** @param {number | undefined} seconds */
function time(seconds) {
  return seconds == null ? undefined : BigInt(Math.ceil(Math.min(Math.max(seconds, 0), Number.MAX_SAFE_INTEGER)));
}

/** @param {Group} group @returns {wit.Group} */
function writeGroup({ key, members, overflow, tags, resourcePrefix, annotations }) {
  return {
    key: text("a key", key),
    members: members.map((member) => text("a member", member)),
    overflow: text("overflow", overflow),
    tags: pairs("tag", tags),
    resourcePrefix: resourcePrefix == null ? undefined : text("resourcePrefix", resourcePrefix),
    annotations: pairs("group annotation", annotations),
    extra: [],
  };
}

/** @param {Answer} answer @returns {wit.Grouping} */
function writeGrouping({ groups, refusals, notes, askAgainAt }) {
  return {
    groups: [...groups.values()].map(writeGroup),
    refusals: refusals.map((refusal) => ({ ...refusal, reason: text("a reason", refusal.reason), extra: [] })),
    notes: pairs("note", notes),
    askAgainAt: time(askAgainAt),
    extra: [],
  };
}

/** @param {Retirement} retirement @returns {wit.Retirement} */
function writeRetirement({ verdict, reason, askAgainAt }) {
  return {
    verdict: text("a verdict", verdict),
    reason: text("a reason", reason),
    askAgainAt: time(askAgainAt),
    extra: [],
  };
}

/** @template T @param {string} settings @param {(policy: Policy) => T} work */
function call(settings, work) {
  try {
    return work(new Chosen(JSON.parse(settings)));
  } catch (error) {
    const line = error instanceof Error && error.stack?.match(/\bpolicy\.js:(\d+)/)?.[1];
    throw line ? `${error} (policy.js, line ${line})` : String(error);
  }
}

/** @type {typeof import("berth:policy/decide@1.0.0")} */
export const decide = {
  describe() {
    const { name, version, settingsSchema } = Chosen.description;
    return { name, version, settingsSchema: JSON.stringify(settingsSchema), extra: [] };
  },
  checkSettings: (settings) => call(settings, () => {}),
  group: (context, request) => call(context.settings, (one) => writeGrouping(one.group(read(context), read(request)))),
  name: (context, request) => call(context.settings, (one) => text("a name", one.name(read(context), read(request)))),
  retire: (context, request) =>
    call(context.settings, (one) => writeRetirement(one.retire(read(context), read(request)))),
};
