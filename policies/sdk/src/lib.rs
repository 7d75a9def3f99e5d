//! Write a Berth policy in Rust: implement [`Policy`] on the type of your settings, and [`export!`] it.
//!
//! ```
//! use berth_policy::{Answer, Context, GroupRequest, Grouping, Overflow, Policy, Result};
//!
//! #[derive(serde::Deserialize)]
//! #[serde(deny_unknown_fields)]
//! pub struct ByScheme {}
//!
//! impl Policy for ByScheme {
//!     fn group(&self, _: &Context, request: &GroupRequest) -> Result<Grouping> {
//!         let mut answer = Answer::new();
//!         for claim in &request.claims {
//!             if answer.grant_request(claim).is_none() {
//!                 answer.join(claim, &claim.scheme, Overflow::Split);
//!             }
//!         }
//!         Ok(answer.finish())
//!     }
//! }
//!
//! berth_policy::export!(ByScheme);
//! ```
//!
//! `cargo test` runs natively, with the builders in [`testing`]. `wit/policy.wit` documents every field.

mod answer;
#[doc(hidden)]
pub mod guest;
mod input;
pub mod keys;
pub mod log;
pub mod naming;
mod retirement;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "policy",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
        additional_derives: [PartialEq],
    });
}

pub use answer::{Answer, Overflow};
pub use bindings::berth::policy::types::{
    Claim, Context, Cost, Group, GroupRequest, Grouping, LoadBalancer, NameRequest, Namespace, Pairs, Placement,
    Quotas, Refusal, RetireRequest, Retirement, Time,
};

/// The error is a message for the operator.
pub type Result<T> = std::result::Result<T, String>;

pub const DEFAULT_KEEP_EMPTY_SECONDS: u64 = 300;

/// A policy, as the type that its settings are read into.
///
/// Give the type `#[serde(deny_unknown_fields)]`, so that a misspelt setting stops the policy from loading.
/// Nothing lasts from one call to the next: use [`Answer::note`] to remember something about a claim.
pub trait Policy: serde::de::DeserializeOwned {
    /// A JSON Schema of the settings, for people and their editors. [`testing::assert_schema_fits`] keeps it true.
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object"}"#;

    /// Checks what the types of the settings cannot.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Decides which claims share a load balancer. Build the result with [`Answer`].
    fn group(&self, context: &Context, request: &GroupRequest) -> Result<Grouping>;

    /// Names a new load balancer. [`naming::requested`] gives the name that its members ask for.
    fn name(&self, context: &Context, request: &NameRequest) -> Result<String> {
        Ok(naming::requested(request).unwrap_or_else(|| naming::by_certificate(context, request)))
    }

    /// How long the default [`Self::retire`] keeps a load balancer that has no members.
    fn keep_empty_seconds(&self) -> u64 {
        DEFAULT_KEEP_EMPTY_SECONDS
    }

    /// Decides what becomes of a load balancer that has no members.
    fn retire(&self, context: &Context, request: &RetireRequest) -> Result<Retirement> {
        Ok(Retirement::delete_after(self.keep_empty_seconds(), context, request))
    }
}

/// Reads and checks settings, as each call from the host does.
pub fn configure<P: Policy>(settings: &str) -> Result<P> {
    let mut json = serde_json::Deserializer::from_str(settings);
    let policy: P = serde_path_to_error::deserialize(&mut json).map_err(|error| error.to_string())?;
    policy.check()?;
    Ok(policy)
}

/// Makes a [`Policy`] the one that this crate's module exports, under the crate's name and version.
#[macro_export]
macro_rules! export {
    ($policy:ty) => {
        const _: () = {
            struct Exported;

            impl $crate::guest::Package for Exported {
                type Policy = $policy;
                const NAME: &'static str = env!("CARGO_PKG_NAME");
                const VERSION: &'static str = env!("CARGO_PKG_VERSION");
            }

            // Native linkers reject the names of the exports.
            #[cfg(target_arch = "wasm32")]
    $crate::bindings::export_bindings!(Exported with_types_in $crate::bindings);
            #[cfg(not(target_arch = "wasm32"))]
            let _ = <Exported as $crate::guest::Package>::NAME;
        };
    };
}
