//! The WIT's `group-request`, with claims that borrow their text. The generated records would need a copy of it all.
//!
//! Wasmtime checks these against the export's type on each call.

use wasmtime::AsContextMut;
use wasmtime::component::{ComponentType, Lower};

use crate::bindings::berth::policy::types as wit;
use crate::bindings::exports::berth::policy::decide::Guest;

pub(crate) type Pairs<'a> = &'a [(String, String)];

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct GroupRequest<'a> {
    pub claims: Vec<Claim<'a>>,
    pub namespaces: Vec<wit::Namespace>,
    #[component(name = "load-balancers")]
    pub load_balancers: Vec<wit::LoadBalancer>,
    pub quotas: wit::Quotas,
    pub extra: wit::Pairs,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Claim<'a> {
    pub id: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub class: Option<&'a str>,
    pub created: wit::Time,
    pub labels: Pairs<'a>,
    pub annotations: Pairs<'a>,
    pub hosts: &'a [String],
    #[component(name = "named-certificates")]
    pub named_certificates: &'a [String],
    #[component(name = "discovered-certificates")]
    pub discovered_certificates: &'a [String],
    #[component(name = "load-balancer-type")]
    pub load_balancer_type: &'a str,
    pub scheme: &'a str,
    pub ports: &'a [u16],
    #[component(name = "requested-group")]
    pub requested_group: Option<&'a str>,
    pub shares: bool,
    pub compatibility: &'a str,
    pub cost: wit::Cost,
    pub state: &'a str,
    pub placement: Option<Placement<'a>>,
    pub extra: Pairs<'a>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Placement<'a> {
    #[component(name = "load-balancer")]
    pub load_balancer: &'a str,
    pub key: &'a str,
    pub note: &'a str,
    pub extra: Pairs<'a>,
}

impl GroupRequest<'_> {
    pub fn ask(
        &self,
        guest: &Guest,
        mut store: impl AsContextMut<Data: Send>,
        context: &wit::Context,
    ) -> wasmtime::Result<Result<wit::Grouping, String>> {
        let group = guest.func_group().func().typed(&store)?;
        let (answer,) = group.call(&mut store, (context, self))?;
        Ok(answer)
    }
}
