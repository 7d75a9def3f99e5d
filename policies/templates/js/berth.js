// Write a Berth policy in JavaScript: extend Policy, and make that class the default export of policy.js.
//
// wit/policy.wit explains every field. Here, pairs are Maps and times are numbers of seconds. `npm run check` writes
// the types that editors need. The engine is QuickJS: there is no console, no clock and nothing of Node.

/** @import * as wit from "berth:policy/types@1.0.0" */
/**
 * @template T
 * @typedef {T extends wit.Pairs ? Map<string, string> : T extends bigint ? number : T extends Uint16Array ? number[]
 *   : T extends object ? { [K in keyof T]: Plain<T[K]> } : T} Plain
 */
/** @typedef {Omit<Plain<wit.Context>, "settings">} Context */
/** @typedef {Plain<wit.Claim>} Claim */
/** @typedef {Plain<wit.Namespace>} Namespace */
/** @typedef {Omit<Plain<wit.GroupRequest>, "namespaces"> & { namespaces: Map<string, Namespace> }} GroupRequest */
/** @typedef {Omit<Plain<wit.Group>, "extra">} Group */
/** @typedef {Plain<wit.NameRequest>} NameRequest */
/** @typedef {Plain<wit.RetireRequest>} RetireRequest */
/** @typedef {{ verdict: "keep" | "delete", reason: string, askAgainAt?: number }} Retirement */

const MAX_KEY_BYTES = 256;
const HASH_LENGTH = 7;

/** Answer for each claim exactly once. */
export class Answer {
  /** @type {Map<string, Group>} */
  groups = new Map();
  /** @type {{ claim: string, verdict: "refuse" | "evict", reason: string }[]} */
  refusals = [];
  /** By claim id. A note comes back in the claim's placement. @type {Map<string, string>} */
  notes = new Map();
  /** @type {number | undefined} */
  askAgainAt;

  /**
   * Puts the claim in the group with this key. The first member's `overflow` counts.
   * @param {Claim} claim @param {string} key @param {"split" | "refuse"} overflow
   */
  join(claim, key, overflow = "split") {
    if (typeof key !== "string") throw new TypeError(`a key must be a string, not ${key}`);
    const short = shortened(key);
    /** @type {Group} */
    const group = this.groups.get(short) ?? {
      key: short,
      members: [],
      overflow,
      tags: new Map(),
      annotations: new Map(),
    };
    this.groups.set(short, group);
    group.members.push(claim.id);
    return group;
  }

  /**
   * Places a claim that names a group, asks not to share or is a Service, as the built-in policies do. Only a key
   * over 256 bytes is shortened differently.
   * @param {Claim} claim
   */
  grantRequest(claim) {
    if (claim.requestedGroup) return this.join(claim, `group/${claim.requestedGroup}`, "refuse");
    return claim.shares && claim.kind === "Ingress" ? undefined : this.join(claim, claim.id);
  }

  /** Stops a new claim or an edit. What is being served stays. @param {Claim} claim @param {string} reason */
  refuse(claim, reason) {
    this.refusals.push({ claim: claim.id, verdict: "refuse", reason });
  }

  /** Takes the claim down, even if it is being served. @param {Claim} claim @param {string} reason */
  evict(claim, reason) {
    this.refusals.push({ claim: claim.id, verdict: "evict", reason });
  }
}

/** Made anew for each call, with the settings as its argument. An exception becomes an error message. */
export class Policy {
  /**
   * Decides which claims share a load balancer.
   * @param {Context} _context @param {GroupRequest} _request @returns {Answer}
   */
  group(_context, _request) {
    throw new Error("the policy has no method `group`");
  }

  /** Names a new load balancer. @param {Context} context @param {NameRequest} request */
  name(context, request) {
    return nameByKey(context.clusterId, request);
  }

  /**
   * Decides what becomes of a load balancer that has no members.
   * @param {Context} context @param {RetireRequest} request
   */
  retire(context, request) {
    return deleteAfter(300, context, request);
  }
}

/** @param {number} seconds @param {Context} context @param {RetireRequest} request @returns {Retirement} */
export function deleteAfter(seconds, context, request) {
  const due = request.emptySince + seconds;
  if (context.now >= due) return { verdict: "delete", reason: `it has had no members for ${seconds} seconds` };
  return { verdict: "keep", reason: `an empty load balancer is kept for ${seconds} seconds`, askAgainAt: due };
}

/**
 * A legal name: as much of the end of `prefix` as fits, and a hash of the key, the shard and the attempt.
 * @param {string} prefix @param {NameRequest} request
 */
export function nameByKey(prefix, { group, shard, attempt, maxLength }) {
  const name = `${prefix}-${hash(`${attempt}\n${shard}\n${group.key}`).slice(-HASH_LENGTH)}`;
  const fitted = name.replace(/[^A-Za-z0-9]+/g, "-").slice(-maxLength);
  return fitted.replace(/^(-|internal-)+/i, "");
}

/**
 * `name` itself for a group's first load balancer, if it is legal and free. Otherwise as nameByKey.
 * @param {string} name @param {NameRequest} request
 */
export function namePreferring(name, request) {
  const isLegal = name.length <= request.maxLength && /^(?!-|internal-)[a-z0-9-]*[a-z0-9]$/i.test(name);
  return isLegal && request.shard === 0 && request.attempt === 0 ? name : nameByKey(name, request);
}

/** A claim's id alone can be too long for a key. @param {string} key */
function shortened(key) {
  if (encodeURI(key).replace(/%../g, "_").length <= MAX_KEY_BYTES) return key;
  // A character takes up to 4 bytes.
  return [...key].slice(0, MAX_KEY_BYTES / 4 - 4).join("") + hash(key);
}

/** FNV-1a of 64 bits, in hex. QuickJS has no digests of its own. @param {string} text */
function hash(text) {
  let state = 0xcbf29ce484222325n;
  for (let index = 0; index < text.length; index++) {
    state = BigInt.asUintN(64, (state ^ BigInt(text.charCodeAt(index))) * 0x100000001b3n);
  }
  return state.toString(16).padStart(16, "0");
}

export const output = {
  /** @type {(level: string, message: string) => void} */
  write: (level, message) => console.error(`${level}: ${message}`),
};

/**
 * Writes to the controller's log, or to standard error in a unit test.
 * @param {"debug" | "info" | "warn" | "error"} level @param {string} message
 */
export function log(level, message) {
  output.write(String(level), String(message));
}
