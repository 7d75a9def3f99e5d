//! Which Services are this installation's.

use super::class;
use crate::annotations::table::services::TYPE_KEY;
use crate::model::{Front, ObjectName, PlacementSpec, Service, Snapshot};
use crate::plan::finalizer;
use crate::text::{line, quote};

/// The cloud provider's service controller puts it on the Services that it may have built a load balancer for.
const CLOUD_FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

/// Why a Service is not ours.
pub(super) enum Foreign {
    /// Its type is not `LoadBalancer`.
    Plain,
    /// Only an edit of it would make it ours.
    ByItself(String),
    /// The message names the flag that would claim it.
    ByFlags(String),
}

pub(super) fn claims(
    snapshot: &Snapshot,
    name: &ObjectName,
    service: &Service,
    front: &Front,
    record: Option<&PlacementSpec>,
) -> Result<(), Foreign> {
    let options = &snapshot.options;
    if !service.is_load_balancer() {
        return Err(Foreign::Plain);
    }
    // One that is being served already is not given up when that finalizer appears.
    let is_held = record.is_some_and(PlacementSpec::holds_routes)
        || front.finalizers.contains(&finalizer(&snapshot.installation.controller_id));
    if front.finalizers.iter().any(|name| name == CLOUD_FINALIZER) && !is_held {
        return Err(Foreign::ByItself(format!(
            "it carries the cloud provider's finalizer {CLOUD_FINALIZER}, so no flag would claim it; make a new Service"
        )));
    }
    let stated = front.annotations.get(TYPE_KEY).map(String::as_str);
    match (&front.class, stated) {
        (None, Some("external" | "nlb-ip")) | (Some(_), _) if !options.watches(&name.namespace) => {
            Err(Foreign::ByFlags(class::unwatched(&name.namespace)))
        }
        (Some(class), _) if options.load_balancer_classes.contains(class) => Ok(()),
        (Some(class), _) => Err(Foreign::ByFlags(format!(
            "its loadBalancerClass is {}; --load-balancer-class {} would claim it",
            quote(class),
            line(class, 320)
        ))),
        (None, Some("external" | "nlb-ip")) if options.claim_annotated_services => Ok(()),
        (None, Some("external" | "nlb-ip")) => {
            Err(Foreign::ByFlags("it has no loadBalancerClass; --claim-annotated-services would claim it".to_owned()))
        }
        (None, _) => Err(Foreign::ByItself(format!(
            "it has no loadBalancerClass, so it is the cloud provider's; make it with spec.loadBalancerClass: {}",
            options.load_balancer_classes.first().map_or("NAME", String::as_str)
        ))),
    }
}
