//! OIDC, Cognito and JWT actions.

use aws_sdk_elasticloadbalancingv2::types::builders::AuthenticateOidcActionConfigBuilder;
use aws_sdk_elasticloadbalancingv2::types::*;
use berth_simulator::Request;
use serde_json::json;

use crate::bed::*;

const COOKIE: &str = "AWSELBAuthSessionCookie";
const IDP: &str = "https://idp.test";
const KEYS: &str = "https://idp.test/keys";

fn provider() -> AuthenticateOidcActionConfigBuilder {
    (AuthenticateOidcActionConfig::builder().issuer(IDP).client_id("shop"))
        .authorization_endpoint(format!("{IDP}/login"))
        .token_endpoint(format!("{IDP}/token"))
        .user_info_endpoint(format!("{IDP}/me"))
}

fn oidc(config: AuthenticateOidcActionConfigBuilder) -> Action {
    Action::builder().r#type(ActionTypeEnum::AuthenticateOidc).authenticate_oidc_config(config.build()).build()
}

/// These actions, in this order, and then the answer 200.
fn before_200(first: &[Action]) -> Option<Vec<Action>> {
    let mut actions = [first, &[fixed("200")]].concat();
    (1..).zip(&mut actions).for_each(|(order, action)| action.order = Some(order));
    Some(actions)
}

/// A site, and its HTTPS listener.
async fn secure(bed: &Bed) -> (Site, String) {
    let site = bed.site("a").await;
    let listener = bed.listener(bed.create_https(&site.arn, &bed.issue("a.test"))).await;
    (site, listener)
}

#[tokio::test]
async fn authentication_comes_first_once_and_on_https() {
    let bed = Bed::new().await;
    let (site, https) = secure(&bed).await;
    let create = |listener: &str, actions| bed.create_rule(listener, 1, "/", fixed("200")).set_actions(actions);
    let good = oidc(provider().client_secret("s"));
    let mut last = before_200(std::slice::from_ref(&good));
    last.as_mut().unwrap()[0].order = Some(3);
    refused!(bed, BAD_ACTION, create(&https, last));
    refused!(bed, BAD_ACTION, create(&https, Some(vec![good.clone()])));
    refused!(bed, BAD_ACTION, create(&https, before_200(&[good.clone(), good.clone()])));
    refused!(bed, BAD_ACTION, create(&https, before_200(&[oidc(provider())])));
    refused!(bed, BAD_ACTION, create(&https, before_200(&[oidc(provider().use_existing_client_secret(true))])));
    refused!(bed, INVALID, create(&https, Some(vec![good.clone(), fixed("200")])));
    refused!(bed, INVALID, create(&https, before_200(&[oidc(provider().client_secret("s").issuer("http://a.test"))])));
    let actions = before_200(&[good]);
    refused!(bed, BAD_ACTION, create(&site.listener, actions.clone()));
    ok!(create(&https, actions));
    refused!(bed, BAD_ACTION, bed.elb.modify_listener().listener_arn(&https).protocol(ProtocolEnum::Http));
}

#[tokio::test]
async fn defaults_read_back_and_the_secret_does_not() {
    let bed = Bed::new().await;
    let (_, https) = secure(&bed).await;
    let rule = bed.rule(&https, 1, "/", fixed("200")).await;
    let modify = |config| bed.elb.modify_rule().rule_arn(&rule).set_actions(before_200(&[oidc(config)]));
    let stored = || bed.sim.load_balancers()[0].listener(443).unwrap().rules[0].authentication.clone().unwrap();
    let sent = provider().authentication_request_extra_params("a", "1").authentication_request_extra_params("b", "2");
    let read = ok!(modify(sent.clone().client_secret("first-secret"))).rules.unwrap().remove(0).actions.unwrap();
    let expected = (sent.session_cookie_name(COOKIE).scope("openid").session_timeout(604_800))
        .on_unauthenticated_request(AuthenticateOidcActionConditionalBehaviorEnum::Authenticate);
    assert_eq!((read[1].order(), read[1].authenticate_oidc_config()), (Some(1), Some(&expected.build())));
    assert!(!bed.sim.calls().iter().any(|call| call.mentions("first-secret")));

    refused!(bed, BAD_ACTION, modify(provider()));
    ok!(modify(provider().use_existing_client_secret(true)));
    assert_eq!(stored().client_secret(), Some("first-secret"));
    ok!(modify(provider().client_secret("second")));
    assert_eq!(stored().client_secret(), Some("second"));
}

#[tokio::test(start_paused = true)]
async fn a_user_without_a_session_is_sent_to_log_in_denied_or_allowed() {
    use AuthenticateOidcActionConditionalBehaviorEnum::{Allow, Deny};
    let bed = Bed::new().await;
    let (site, https) = secure(&bed).await;
    let rule = bed.rule(&https, 1, "/", fixed("200")).await;
    let modify = |action| bed.elb.modify_rule().rule_arn(&rule).set_actions(before_200(&[action]));
    let config = || provider().client_secret("s").session_timeout(60);
    let stranger = Request::https(&site.dns, "a.test", "/");
    let login = async || bed.sim.send(&stranger).await.unwrap().headers["location"].to_str().unwrap().to_owned();
    let user = |client| stranger.clone().cookie(&bed.sim.session_cookie(COOKIE, client));

    ok!(modify(oidc(config())));
    assert!(login().await.starts_with("https://idp.test/login?client_id=shop&redirect_uri=https%3A%2F%2Fa.test%2F"));
    assert_eq!(bed.answer(user("other")).await, "302");
    let known = user("shop");
    assert_eq!(bed.answer(known.clone()).await, "200");
    assert!(bed.sim.resolve(&known).unwrap().authenticated);
    wait(60).await;
    assert_eq!(bed.answer(known).await, "302");

    ok!(modify(oidc(config().on_unauthenticated_request(Deny))));
    assert_eq!(bed.answer(stranger.clone()).await, "401");
    ok!(modify(oidc(config().on_unauthenticated_request(Allow))));
    assert_eq!(bed.answer(stranger.clone()).await, "200");
    assert!(!bed.sim.resolve(&stranger).unwrap().authenticated);

    let cognito = |pool: &str| {
        let config = AuthenticateCognitoActionConfig::builder().user_pool_arn(pool).user_pool_client_id("app");
        let config = config.user_pool_domain("shop").build();
        Action::builder().r#type(ActionTypeEnum::AuthenticateCognito).authenticate_cognito_config(config).build()
    };
    refused!(bed, INVALID, modify(cognito("pool")));
    ok!(modify(cognito("arn:aws:cognito-idp:eu-west-1:123456789012:userpool/eu-west-1_a")));
    assert!(login().await.starts_with("https://shop.auth.eu-west-1.amazoncognito.com/oauth2/authorize?client_id=app"));
    assert_eq!(bed.answer(user("app")).await, "200");
}

#[tokio::test]
async fn a_token_needs_the_issuer_the_claims_and_time_left() {
    let bed = Bed::new().await;
    let (site, https) = secure(&bed).await;
    let config = |name: &str| {
        let claim = JwtValidationActionAdditionalClaim::builder().name(name).values("read");
        let claim = claim.format(JwtValidationActionAdditionalClaimFormatEnum::SpaceSeparatedValues).build();
        JwtValidationActionConfig::builder().jwks_endpoint(KEYS).issuer(IDP).additional_claims(claim).build()
    };
    let modify = |name| {
        let action = Action::builder().r#type(ActionTypeEnum::JwtValidation).jwt_validation_config(config(name));
        bed.elb.modify_listener().listener_arn(&https).set_default_actions(before_200(&[action.build()]))
    };
    refused!(bed, INVALID, modify("exp"));
    assert_eq!(
        ok!(modify("scope")).listeners()[0].default_actions()[1].jwt_validation_config(),
        Some(&config("scope"))
    );

    let request = Request::https(&site.dns, "a.test", "/");
    assert_eq!(bed.answer(request.clone()).await, "401");
    for (keys, issuer, claims, expected) in [
        (KEYS, IDP, json!({"scope": "write read"}), "200"),
        (KEYS, IDP, json!({"scope": "write"}), "401"),
        (KEYS, IDP, json!({"scope": "read", "exp": 1}), "401"),
        (KEYS, "https://other.test", json!({"scope": "read"}), "401"),
        ("https://other.test/keys", IDP, json!({"scope": "read"}), "401"),
    ] {
        assert_eq!(bed.answer(request.clone().bearer(&bed.sim.token(keys, issuer, claims))).await, expected);
    }
}
