//! Reading Elastic IP addresses.

use serde_json::{Value, json};

use super::listing::Listing;
use super::tags;
use crate::api::Input;
use crate::error::Result;
use crate::world::World;

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    const LISTING: Listing = Listing {
        set: "addressesSet",
        id_parameter: "AllocationId",
        id_field: "allocationId",
        filters: &[
            ("allocation-id", "allocationId"),
            ("public-ip", "publicIp"),
            ("domain", "domain"),
            ("network-interface-id", "networkInterfaceId"),
        ],
    };
    let items = world.elastic_ips.values().map(|ip| {
        let holder = world.interface_with(&ip.id);
        json!({
            "allocationId": ip.id,
            "publicIp": ip.address,
            "domain": "vpc",
            "networkBorderGroup": world.config.region,
            "associationId": holder.map(|interface| interface.id.replace("eni-", "eipassoc-")),
            "networkInterfaceId": holder.map(|interface| &interface.id),
            "networkInterfaceOwnerId": holder.map(|_| &world.config.account),
            "privateIpAddress": holder.map(|interface| interface.address),
            "tagSet": tags::shown(&ip.tags),
        })
    });
    LISTING.whole(world, input, items)
}
