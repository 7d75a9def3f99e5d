//! Which Ingresses are this installation's.

use crate::model::{Ingress, IngressClass, ObjectName, Snapshot};
use crate::text::quote;

const ANNOTATION: &str = "kubernetes.io/ingress.class";

pub(super) fn of(ingress: &Ingress) -> Option<&str> {
    let annotated = ingress.annotations.get(ANNOTATION);
    ingress.class_name.iter().chain(annotated).map(String::as_str).find(|class| !class.is_empty())
}

/// The error says why not, and which flag would claim it.
pub(super) fn claims(snapshot: &Snapshot, name: &ObjectName, class: Option<&str>) -> Result<(), String> {
    if !snapshot.options.watches(&name.namespace) {
        return Err(unwatched(&name.namespace));
    }
    match class {
        Some(class) if is_ours(snapshot, class) => Ok(()),
        Some(class) => Err(format!(
            "its class {} has no IngressClass with controller {}; --ingress-class {} would claim it",
            quote(class),
            controller(snapshot),
            crate::text::line(class, 253),
        )),
        None if snapshot.options.watch_ingress_without_class || default_class(snapshot).is_some() => Ok(()),
        None => Err("it has no class, and the default IngressClass is not Berth's; \
            --watch-ingress-without-class would claim it"
            .to_owned()),
    }
}

pub(super) fn unwatched(namespace: &str) -> String {
    format!("its namespace is not watched; --namespace {namespace} would claim it")
}

/// The class that it names, in either way, or else the default one.
pub(super) fn in_force<'a>(snapshot: &'a Snapshot, ingress: &'a Ingress) -> Option<&'a str> {
    of(ingress).or_else(|| default_class(snapshot))
}

/// The IngressClass that applies to a claimed Ingress, where there is one.
pub(super) fn object<'a>(snapshot: &'a Snapshot, ingress: &Ingress) -> Option<&'a IngressClass> {
    snapshot.cluster.classes.get(in_force(snapshot, ingress)?)
}

/// A sentence for each class in `--annotations` that is not ours, since a misspelt one imposes nothing.
pub(crate) fn strays(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let is_stray =
        |class: &&String| !is_ours(snapshot, class) && !snapshot.options.load_balancer_classes.contains(*class);
    let named = snapshot.options.annotations.classes.keys().filter(is_stray);
    named.map(|class| format!("--annotations names the class {}, which is not Berth's", quote(class)))
}

fn default_class(snapshot: &Snapshot) -> Option<&str> {
    let mut classes = snapshot.cluster.classes.iter();
    classes.find(|(name, class)| class.is_default && is_ours(snapshot, name)).map(|(name, _)| name.as_str())
}

fn is_ours(snapshot: &Snapshot, class: &str) -> bool {
    snapshot.options.ingress_classes.contains(class)
        || snapshot.cluster.classes.get(class).is_some_and(|class| class.controller == controller(snapshot))
}

fn controller(snapshot: &Snapshot) -> String {
    format!("berth.dev/{}", snapshot.installation.controller_id)
}
