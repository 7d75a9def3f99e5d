// Plausible input for unit tests.

/** @import { Claim, Context, GroupRequest } from "./berth.js" */

/** @type {Context} */
export const context = { clusterId: "playground", region: "eu-central-1", now: 1_800_000_000, extra: new Map() };

/** @param {number} rules @param {number} certificates @param {number} targetGroups */
const cost = (rules, certificates, targetGroups) => ({ rules, certificates, targetGroups, extra: new Map() });

/** @param {string} namespace @param {string} name @param {Partial<Claim>} fields @returns {Claim} */
export function ingress(namespace, name, fields = {}) {
  return {
    id: `Ingress/${namespace}/${name}`,
    kind: "Ingress",
    namespace,
    name,
    created: 0,
    labels: new Map(),
    annotations: new Map(),
    hosts: [],
    namedCertificates: [],
    discoveredCertificates: [],
    loadBalancerType: "application",
    scheme: "internal",
    ports: [80],
    shares: true,
    compatibility: "",
    cost: cost(1, 0, 1),
    state: "wanted",
    extra: new Map(),
    ...fields,
  };
}

/** @param {Claim[]} claims @returns {GroupRequest} */
export function groupRequest(claims) {
  const namespaces = claims.map(({ namespace: name }) => {
    return /** @type {const} */ ([name, { name, labels: new Map(), annotations: new Map(), extra: new Map() }]);
  });
  const quotas = { perLoadBalancer: cost(100, 25, 100), usable: cost(95, 24, 95), loadBalancers: 50, extra: new Map() };
  return { claims, namespaces: new Map(namespaces), loadBalancers: [], quotas, extra: new Map() };
}
