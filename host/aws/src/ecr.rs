//! Credentials for pulling from ECR.

use aws_config::Region;

use crate::client::Aws;
use crate::failure::{Cause, Failure, Result};

const CALL: &str = "GetAuthorizationToken";

/// The region of a private registry of Amazon ECR. The whole host must match: a token is good for every registry
/// that the role may read.
pub fn ecr_region(host: &str) -> Option<&str> {
    let (account, region) = match host.split('.').collect::<Vec<_>>()[..] {
        [account, "dkr", "ecr" | "ecr-fips", region, "amazonaws", "com"]
        | [account, "dkr", "ecr", region, "amazonaws", "com", "cn"]
        | [account, "dkr-ecr" | "dkr-ecr-fips", region, "on", "aws"] => (account, region),
        _ => return None,
    };
    let is_account = account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit());
    let is_region = region.ends_with(|last: char| last.is_ascii_digit())
        && !region.starts_with("s3")
        && region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_account && is_region).then_some(region)
}

impl Aws {
    /// The user and the password for a registry that has an [`ecr_region`]. They last for twelve hours.
    pub async fn ecr_credentials(&self, registry_host: &str) -> Result<(String, String)> {
        let region = ecr_region(registry_host).ok_or_else(|| {
            let message = format!("{registry_host} is not of the form ACCOUNT.dkr.ecr.REGION.amazonaws.com");
            Failure { rejected: true, ..Failure::new(CALL, Cause::Refused, "NotEcr", message) }
        })?;
        let config = self.sdk.config.to_builder().region(Region::new(region.to_owned())).build();
        let reply = self.send(aws_sdk_ecr::Client::new(&config).get_authorization_token()).await?;
        let credentials = reply.authorization_data().iter().find_map(|data| {
            let text = String::from_utf8(aws_smithy_types::base64::decode(data.authorization_token()?).ok()?).ok()?;
            text.split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()))
        });
        credentials.ok_or_else(|| Failure::incomplete(CALL, "a well-formed token"))
    }
}
