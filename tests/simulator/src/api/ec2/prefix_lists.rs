//! Reading managed prefix lists.

use serde_json::{Value, json};

use super::listing::Listing;
use crate::api::Input;
use crate::error::Result;
use crate::model::Family;
use crate::world::World;

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    const LISTING: Listing = Listing {
        set: "prefixListSet",
        id_parameter: "PrefixListId",
        id_field: "prefixListId",
        filters: &[("prefix-list-id", "prefixListId"), ("prefix-list-name", "prefixListName"), ("owner-id", "ownerId")],
    };
    let items = world.prefix_lists.values().map(|list| {
        let own = !list.owned_by_aws;
        let owner = if own { world.config.account.as_str() } else { "AWS" };
        let arn = format!("arn:aws:ec2:{}:{}:prefix-list/{}", world.config.region, owner.to_lowercase(), list.id);
        json!({
            "prefixListId": list.id,
            "prefixListArn": arn,
            "prefixListName": list.name,
            "ownerId": owner,
            "addressFamily": if list.family == Family::Ipv4 { "IPv4" } else { "IPv6" },
            "state": "create-complete",
            "maxEntries": own.then_some(list.max_entries),
            "version": own.then_some(1),
            "tagSet": [],
        })
    });
    LISTING.reply(world, input, items)
}
