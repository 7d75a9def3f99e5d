//! ECR: the token for pulling from a registry.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::wire::epoch_seconds;
use super::{Actions, Input};
use crate::error::Result;
use crate::world::World;

pub(super) const ACTIONS: Actions = &[("GetAuthorizationToken", get_authorization_token)];

fn get_authorization_token(world: &mut World, _: &Input) -> Result<Value> {
    let config = &world.config;
    Ok(json!({"authorizationData": [{
        "authorizationToken": BASE64.encode(format!("AWS:{}", config.ecr_password)),
        "expiresAt": epoch_seconds(world.date()) + 12 * 3600,
        "proxyEndpoint": format!("https://{}.dkr.ecr.{}.amazonaws.com", config.account, config.region),
    }]}))
}
