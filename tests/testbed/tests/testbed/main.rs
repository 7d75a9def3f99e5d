//! Tests of the test bed itself: a bed that lies would make every end-to-end test worthless.

mod api_server;
mod bed;
mod moto;
mod processes;
mod stand_ins;

/// Stands where the `berth` binary would, so that these tests do not depend on the product.
const IDLER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/testbed/idler.sh");
