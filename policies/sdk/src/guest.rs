//! Turns the host's calls into calls of a [`Policy`].

use crate::bindings::exports::berth::policy::decide::{Description, Guest};
use crate::{Context, GroupRequest, Grouping, NameRequest, Policy, Result, RetireRequest, Retirement};

/// What [`export!`](crate::export) knows.
pub trait Package {
    type Policy: Policy;
    const NAME: &'static str;
    const VERSION: &'static str;
}

impl<P: Package> Guest for P {
    fn describe() -> Description {
        Description {
            name: P::NAME.to_owned(),
            version: P::VERSION.to_owned(),
            settings_schema: P::Policy::SETTINGS_SCHEMA.to_owned(),
            extra: Vec::new(),
        }
    }

    fn check_settings(settings: String) -> Result<()> {
        start::<P>(&settings).map(drop)
    }

    fn group(context: Context, request: GroupRequest) -> Result<Grouping> {
        // The instance ends with this call, so freeing each string of each claim would only cost time.
        let request = std::mem::ManuallyDrop::new(request);
        start::<P>(&context.settings)?.group(&context, &request)
    }

    fn name(context: Context, request: NameRequest) -> Result<String> {
        start::<P>(&context.settings)?.name(&context, &request)
    }

    fn retire(context: Context, request: RetireRequest) -> Result<Retirement> {
        start::<P>(&context.settings)?.retire(&context, &request)
    }
}

fn start<P: Package>(settings: &str) -> Result<P::Policy> {
    // A panic reaches the host as a bare trap, so its message has to leave first.
    std::panic::set_hook(Box::new(|panic| crate::log::error(&panic.to_string())));
    crate::configure(settings)
}
