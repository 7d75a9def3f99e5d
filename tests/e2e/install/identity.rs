//! The two ways in which EKS gives a pod its role. The tests set the variables that its webhook would.

use berth_testbed::{Bed, Download, scratch_folder};
use serde_json::{Value, json};

use crate::helm::{NAMESPACE, Release, WEB, bed, serve};

const ROLE: &str = "arn:aws:iam::123456789012:role/berth";
const KEY: &str = "BERTHASSUMED";
const EXPIRY: &str = "2999-01-01T00:00:00Z";

/// `token_variable` names the file with the pod's token.
async fn serve_as_the_role(bed: &Bed, values: Value, token_variable: &str) {
    let folder = scratch_folder();
    let token = folder.path().join("token");
    std::fs::write(&token, "made-up").unwrap();
    bed.berth.unset("AWS_ACCESS_KEY_ID").unset("AWS_SECRET_ACCESS_KEY").env(token_variable, token);
    let _release = Release::start(bed, values).await;
    serve(bed, WEB, "berth").await;
    assert!(bed.aws.calls().iter().all(|call| call.caller == KEY));
}

#[tokio::test]
async fn irsa_annotates_the_service_account_and_its_role_is_assumed() {
    let bed = bed().await;
    let answer = format!(
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
         <AccessKeyId>{KEY}</AccessKeyId><SecretAccessKey>made-up</SecretAccessKey>\
         <SessionToken>made-up</SessionToken><Expiration>{EXPIRY}</Expiration>\
         </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
    );
    let sts = Download::start(answer, "").await;
    bed.berth.env("AWS_ROLE_ARN", ROLE).env("AWS_ENDPOINT_URL_STS", sts.url());
    serve_as_the_role(&bed, json!({"aws": {"roleArn": ROLE}}), "AWS_WEB_IDENTITY_TOKEN_FILE").await;
    let account = bed.api.get("ServiceAccount", &format!("{NAMESPACE}/berth")).await.unwrap();
    assert_eq!(account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], ROLE);
}

#[tokio::test]
async fn pod_identity_needs_no_value() {
    let bed = bed().await;
    let answer = json!({"AccessKeyId": KEY, "SecretAccessKey": "made-up", "Token": "made-up", "Expiration": EXPIRY});
    let agent = Download::start(answer.to_string(), "").await;
    bed.berth.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/v1/credentials", agent.url()));
    serve_as_the_role(&bed, json!({}), "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").await;
}
