//! The tags that Berth writes in AWS. Resources outlive releases, so no key or format here can change.

use super::{Installation, Leaf, LoadBalancerId, ObjectName, Pairs};

/// Holds [`Installation::id`]. It alone makes a resource ours.
pub const INSTALLATION: &str = "berth.dev/installation";
/// Holds the [`LoadBalancerId`] that the resource was made for. The backend security group has none.
pub const LOAD_BALANCER: &str = "berth.dev/load-balancer";
/// On a load balancer: its group's key, escaped.
pub const KEY: &str = "berth.dev/key";
/// On an adopted load balancer: who made it.
pub const ADOPTED_FROM: &str = "berth.dev/adopted-from";
/// On a load balancer whose adoption has not ended. Only some of its parts may be ours, so none is touched.
pub const ADOPTING: &str = "berth.dev/adopting";
/// On a target group: `nodes`, or `namespace/service:port`.
pub const BACKEND: &str = "berth.dev/backend";
/// On a target group: the labels that its nodes must have, as [`node_labels`] writes them.
pub const NODE_LABELS: &str = "berth.dev/node-labels";
/// On a target group whose health check or attributes are not the defaults: a digest of them.
pub const SETTINGS: &str = "berth.dev/settings";
/// On a target group: the short names of the attributes that Berth may have set, and so has to reset.
pub const ATTRIBUTES: &str = "berth.dev/attributes";
/// On a rule or listener with an OIDC action: [`super::OidcClient::fingerprint`].
pub const OIDC_CLIENT: &str = "berth.dev/oidc-client";
/// On a listener that only gets targets checked: the port of the listener that they are for.
pub const PROBE: &str = "berth.dev/probe";
/// On an imported certificate, as are the next two: the name of its Secret. With the namespace it might not fit.
pub const SECRET: &str = "berth.dev/secret";
pub const NAMESPACE: &str = "berth.dev/namespace";
/// Holds [`Leaf::fingerprint`].
pub const FINGERPRINT: &str = "berth.dev/fingerprint";

/// Existing tooling looks for this pair and for [`CLUSTER_ID`]. Another controller writes them too.
pub const APPLICATION: (&str, &str) = ("kubernetes:application", "kube-ingress-aws-controller");
pub const CLUSTER_ID: &str = "ClusterID";

/// The shorter of the two limits that AWS documents.
pub const MAX_VALUE_LENGTH: usize = 255;

/// AWS allows a resource 50 tags, and Berth has up to six of its own on one.
pub const MAX_ADDED: usize = 44;
/// With a cluster id after it, it marks what belongs to that cluster.
pub const CLUSTER_PREFIX: &str = "kubernetes.io/cluster/";

/// Whether only Berth may write this key.
pub fn is_berths(key: &str) -> bool {
    key.to_ascii_lowercase().starts_with("berth.dev/") || [CLUSTER_ID, APPLICATION.0].contains(&key)
}

/// The tags that every resource gets in the call that creates it.
pub fn ownership(installation: &Installation, load_balancer: Option<&LoadBalancerId>) -> Pairs {
    let mut tags = Pairs::from([(INSTALLATION.to_owned(), installation.id())]);
    tags.extend(load_balancer.map(|id| (LOAD_BALANCER.to_owned(), id.to_string())));
    tags
}

pub fn is_ours(installation: &Installation, tags: &Pairs) -> bool {
    tags.get(INSTALLATION).is_some_and(|id| *id == installation.id())
}

/// The load balancer that one of our resources was made for.
pub fn owner(installation: &Installation, tags: &Pairs) -> Option<LoadBalancerId> {
    tags.get(LOAD_BALANCER).filter(|_| is_ours(installation, tags)).map(|id| id.as_str().into())
}

pub fn of_import(installation: &Installation, secret: &ObjectName, leaf: &Leaf) -> Pairs {
    let own = [(NAMESPACE, &*secret.namespace), (SECRET, &*secret.name), (FINGERPRINT, &*leaf.fingerprint)];
    let mut tags = ownership(installation, None);
    tags.extend(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
    tags
}

/// The Secret that one of our certificates came from.
pub fn imported_from(installation: &Installation, tags: &Pairs) -> Option<ObjectName> {
    Some(ObjectName::new(tags.get(NAMESPACE)?, tags.get(SECRET)?)).filter(|_| is_ours(installation, tags))
}

/// The description that marks a security group rule as ours, in whoever's group it stands.
pub fn rule_description(installation: &Installation) -> String {
    format!("{INSTALLATION}={}", installation.id())
}

/// The id of the installation that wrote a rule with this description.
pub fn rule_author(description: &str) -> Option<&str> {
    description.strip_prefix(INSTALLATION)?.strip_prefix('=')
}

/// `key=value` for each label, with a space between. Every character of a label is legal in a tag.
pub fn node_labels(labels: &Pairs) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}

/// Whether a node with these labels belongs in a target group with these tags.
pub fn selects_node(tags: &Pairs, labels: &Pairs) -> bool {
    let mut wanted =
        tags.get(NODE_LABELS).into_iter().flat_map(|all| all.split(' ')).filter_map(|one| one.split_once('='));
    wanted.all(|(key, value)| labels.get(key).is_some_and(|own| own == value))
}

pub fn is_legal(character: char) -> bool {
    character.is_ascii_alphanumeric() || " _.:/=+-@".contains(character)
}

/// Makes any text a legal tag value: other bytes, `@` itself and a space at either end become `@` and two hex digits.
pub fn escape(text: &str) -> String {
    let mut value = String::new();
    for (index, byte) in text.bytes().enumerate() {
        let is_end = index == 0 || index + 1 == text.len() || value.len() + 1 == MAX_VALUE_LENGTH;
        match char::from(byte) {
            plain if is_legal(plain) && plain != '@' && !(plain == ' ' && is_end) => value.push(plain),
            _ => value.push_str(&format!("@{byte:02x}")),
        }
    }
    value.truncate(MAX_VALUE_LENGTH);
    value
}

/// Undoes [`escape`], as far as that did not cut the text short.
pub fn unescape(value: &str) -> String {
    let mut parts = value.split('@');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for (code, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(code, 16).into_iter().chain(rest.bytes()));
    }
    String::from_utf8_lossy(&bytes).replace(char::is_control, "")
}

/// The value of [`CLUSTER_ID`]. Other tools compare it with the id, so it is escaped only where AWS would refuse it.
pub fn cluster_id(installation: &Installation) -> String {
    let id = &installation.cluster_id;
    let fits = id.len() <= MAX_VALUE_LENGTH && id.chars().all(is_legal) && id.trim() == id;
    if fits { id.clone() } else { escape(id) }
}
