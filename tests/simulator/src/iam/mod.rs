//! Identity policies: what a caller may do.

mod access;
mod policy;

pub use access::iam_actions;
pub use policy::IamPolicy;

use crate::api::Service;
use crate::calls::Call;
use crate::error::{ApiError, Result};
use crate::pattern::glob;
use crate::simulator::Simulator;
use crate::world::World;

#[derive(Default)]
pub(crate) struct Iam {
    /// Patterns of access key ids with their policies, oldest first.
    roles: Vec<(String, Vec<IamPolicy>)>,
    denials: Vec<String>,
}

impl Iam {
    pub fn authorize(&mut self, world: &World, call: &Call) -> Result<()> {
        let Some((_, policies)) = self.roles.iter().rfind(|(callers, _)| glob(callers, &call.caller)) else {
            return Ok(());
        };
        let needed = access::needed(world, call);
        let Some(access) = needed.iter().find(|access| !policies.iter().any(|policy| policy.allows(access))) else {
            return Ok(());
        };
        let Call { caller, action, .. } = call;
        let message =
            format!("{caller} is not authorized to perform: {} on resource: {}", access.action, access.resource);
        self.denials.push(format!("{action}: {message}"));
        let code = match call.service {
            Service::Ec2 => "UnauthorizedOperation",
            Service::Acm | Service::Ecr | Service::Waf => "AccessDeniedException",
            Service::Elb | Service::AutoScaling | Service::Route53 => "AccessDenied",
        };
        Err(ApiError::new(code, message))
    }
}

impl Simulator {
    /// From now on, those whose access key id matches `callers`, which may hold `*`, can do only what these policies
    /// allow. The latest match counts, and a caller with none can do anything.
    pub fn restrict(&self, callers: &str, policies: Vec<IamPolicy>) {
        self.state(|state| state.iam.roles.push((callers.into(), policies)));
    }

    /// Each call that a policy has denied, with the action and the resource that it lacked. Empties that list.
    pub fn take_denials(&self) -> Vec<String> {
        self.state(|state| std::mem::take(&mut state.iam.denials))
    }
}
