//! The actions that authenticate.

use std::collections::HashMap;

use aws_sdk_elasticloadbalancingv2::types::builders::ActionBuilder;
use aws_sdk_elasticloadbalancingv2::types::{
    self as sdk, ActionTypeEnum, AuthenticateCognitoActionConfig, AuthenticateOidcActionConfig,
    JwtValidationActionAdditionalClaim, JwtValidationActionConfig,
};
use berth_core::model::{Cognito, Gate, Jwt, JwtClaim, Oidc, OidcClient, Session};

/// Sets the fields that the two kinds of login have in common.
macro_rules! with_session {
    ($builder:expr, $session:expr) => {{
        let extra: HashMap<_, _> = $session.extra_parameters.clone().into_iter().collect();
        $builder
            .session_cookie_name(&$session.cookie)
            .scope(&$session.scope)
            .session_timeout($session.timeout_seconds.into())
            .on_unauthenticated_request($session.on_unauthenticated.as_str().into())
            .set_authentication_request_extra_params(Some(extra).filter(|extra| !extra.is_empty()))
            .build()
    }};
}

macro_rules! session_of {
    ($config:expr) => {
        Session {
            cookie: $config.session_cookie_name().unwrap_or(Session::COOKIE).to_owned(),
            scope: $config.scope().unwrap_or(Session::SCOPE).to_owned(),
            timeout_seconds: $config.session_timeout.map_or(Some(Session::LONGEST_TIMEOUT), |it| it.try_into().ok())?,
            on_unauthenticated: ($config.on_unauthenticated_request())
                .map_or(Session::ON_UNAUTHENTICATED, |it| it.as_str())
                .to_owned(),
            extra_parameters: $config.authentication_request_extra_params.clone().into_iter().flatten().collect(),
        }
    };
}

pub(super) fn write(gate: &Gate) -> ActionBuilder {
    let of = |kind| sdk::Action::builder().r#type(kind);
    match gate {
        Gate::Cognito(Cognito { user_pool, client_id, domain, session }) => {
            let config = AuthenticateCognitoActionConfig::builder().user_pool_arn(user_pool.as_str());
            let config = config.user_pool_client_id(client_id).user_pool_domain(domain);
            of(ActionTypeEnum::AuthenticateCognito).authenticate_cognito_config(with_session!(config, session))
        }
        Gate::Oidc(provider, client) => {
            let secret = client.secret.expose();
            let config = AuthenticateOidcActionConfig::builder()
                .issuer(&provider.issuer)
                .authorization_endpoint(&provider.authorization_endpoint)
                .token_endpoint(&provider.token_endpoint)
                .user_info_endpoint(&provider.user_info_endpoint)
                .client_id(&client.id)
                .set_client_secret(secret.map(str::to_owned))
                .set_use_existing_client_secret(secret.is_none().then_some(true));
            of(ActionTypeEnum::AuthenticateOidc).authenticate_oidc_config(with_session!(config, provider.session))
        }
        Gate::Jwt(Jwt { jwks_endpoint, issuer, additional_claims }) => {
            let mut config = JwtValidationActionConfig::builder().jwks_endpoint(jwks_endpoint).issuer(issuer);
            for JwtClaim { name, format, values } in additional_claims {
                let claim = JwtValidationActionAdditionalClaim::builder().name(name).format(format.as_str().into());
                config = config.additional_claims(claim.set_values(Some(values.iter().cloned().collect())).build());
            }
            of(ActionTypeEnum::JwtValidation).jwt_validation_config(config.build())
        }
    }
}

/// An OIDC client's fingerprint is left empty, since it stands in a tag.
pub(super) fn read(action: &sdk::Action) -> Option<Gate> {
    Some(match action.r#type()? {
        ActionTypeEnum::AuthenticateCognito => {
            let config = action.authenticate_cognito_config()?;
            Gate::Cognito(Cognito {
                user_pool: config.user_pool_arn()?.into(),
                client_id: config.user_pool_client_id.clone()?,
                domain: config.user_pool_domain.clone()?,
                session: session_of!(config),
            })
        }
        ActionTypeEnum::AuthenticateOidc => {
            let config = action.authenticate_oidc_config()?;
            let provider = Oidc {
                issuer: config.issuer.clone()?,
                authorization_endpoint: config.authorization_endpoint.clone()?,
                token_endpoint: config.token_endpoint.clone()?,
                user_info_endpoint: config.user_info_endpoint.clone()?,
                session: session_of!(config),
            };
            Gate::Oidc(provider, OidcClient { id: config.client_id.clone()?, ..OidcClient::default() })
        }
        ActionTypeEnum::JwtValidation => {
            let config = action.jwt_validation_config()?;
            let claim = |it: &JwtValidationActionAdditionalClaim| {
                let values = it.values().iter().cloned().collect();
                Some(JwtClaim { name: it.name.clone()?, format: it.format()?.as_str().to_owned(), values })
            };
            Gate::Jwt(Jwt {
                jwks_endpoint: config.jwks_endpoint.clone()?,
                issuer: config.issuer.clone()?,
                additional_claims: config.additional_claims().iter().map(claim).collect::<Option<_>>()?,
            })
        }
        _ => return None,
    })
}
