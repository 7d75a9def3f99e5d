//! The plain data that the crates hand to each other.

mod action;
mod allowance;
pub mod attribute;
mod backend;
mod class;
mod cluster;
mod config;
mod dns;
mod extras;
mod ids;
mod import;
mod inventory;
mod lapses;
pub mod mapping;
mod matcher;
mod mutual_tls;
mod network;
mod object;
mod options;
mod policy_object;
mod protection;
mod quotas;
mod record;
mod relay;
mod route;
mod security_group;
pub mod setting;
mod shared;
mod small_map;
mod small_set;
mod snapshot;
mod sortable;
mod standing;
mod step;
pub mod tags;
mod target;
pub mod target_attribute;
mod target_report;
mod time;

pub use action::*;
pub use allowance::*;
pub use backend::*;
pub use class::*;
pub use cluster::*;
pub use config::*;
pub use dns::*;
pub use extras::*;
pub use ids::*;
pub use import::*;
pub use inventory::*;
pub use lapses::Lapses;
pub use matcher::*;
pub use mutual_tls::*;
pub use network::*;
pub use object::*;
pub use options::*;
pub use policy_object::*;
pub use protection::*;
pub use quotas::*;
pub use record::*;
pub use relay::*;
pub use route::*;
pub use security_group::*;
pub use shared::Shared;
pub use small_map::SmallMap;
pub use small_set::SmallSet;
pub use snapshot::*;
pub use standing::*;
pub use step::*;
pub use target::*;
pub use target_report::*;
pub use time::*;

/// Labels, annotations or tags.
pub type Pairs = SmallMap<String, String>;

// With these, an `Arc` that is compared with itself answers at once.
impl Eq for Config {}
impl Eq for EndpointSlice {}
impl Eq for GatedPod {}
impl Eq for Holdings {}
impl Eq for Ingress {}
impl Eq for LoadBalancerRecord {}
impl Eq for Namespace {}
impl Eq for Node {}
impl Eq for Placement {}
impl Eq for SecurityGroup {}
impl Eq for Service {}
