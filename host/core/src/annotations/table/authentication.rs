//! The annotations about authentication. A fault in one closes routes, where any other leaves them as they were.

use super::{Annotation, Merge, Scope};
use crate::annotations::{Syntax, authentication};
use crate::model::Session;

pub const AUTH_TYPE: &str = "auth-type";
pub const AUTH_TYPE_KEY: &str = "alb.ingress.kubernetes.io/auth-type";
pub const OIDC: &str = "auth-idp-oidc";
pub const COGNITO: &str = "auth-idp-cognito";
pub const ON_UNAUTHENTICATED: &str = "auth-on-unauthenticated-request";
pub const SCOPE: &str = "auth-scope";
pub const COOKIE: &str = "auth-session-cookie";
pub const TIMEOUT: &str = "auth-session-timeout";
pub const JWT: &str = "jwt-validation";

pub(in crate::annotations) const ROWS: &[Annotation] = &[
    Annotation {
        name: AUTH_TYPE,
        keys: &[(AUTH_TYPE_KEY, Syntax::OneOf(&["none", "oidc", "cognito"]))],
        default: "none",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "How users log in at the load balancer. See [authentication](authentication.md).",
    },
    Annotation {
        name: OIDC,
        keys: &[(
            "alb.ingress.kubernetes.io/auth-idp-oidc",
            Syntax::Other(authentication::read_oidc, "JSON: the issuer, its three endpoints and `secretName`"),
        )],
        default: "none",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "The OpenID Connect provider.",
    },
    Annotation {
        name: COGNITO,
        keys: &[(
            "alb.ingress.kubernetes.io/auth-idp-cognito",
            Syntax::Other(authentication::read_cognito, "JSON: `userPoolARN`, `userPoolClientID` and `userPoolDomain`"),
        )],
        default: "none",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "The Cognito user pool.",
    },
    Annotation {
        name: ON_UNAUTHENTICATED,
        keys: &[(
            "alb.ingress.kubernetes.io/auth-on-unauthenticated-request",
            Syntax::OneOf(&[Session::ON_UNAUTHENTICATED, "allow", "deny"]),
        )],
        default: Session::ON_UNAUTHENTICATED,
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "Whether a request with no session is sent to log in, is served, or gets 401.",
    },
    Annotation {
        name: SCOPE,
        keys: &[(
            "alb.ingress.kubernetes.io/auth-scope",
            Syntax::Other(authentication::read_scope, "scopes, with spaces between them"),
        )],
        default: Session::SCOPE,
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "What to ask the provider for.",
    },
    Annotation {
        name: COOKIE,
        keys: &[(
            "alb.ingress.kubernetes.io/auth-session-cookie",
            Syntax::Other(authentication::read_cookie, "the name of a cookie"),
        )],
        default: Session::COOKIE,
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "The cookie that holds the session.",
    },
    Annotation {
        name: TIMEOUT,
        keys: &[(
            "alb.ingress.kubernetes.io/auth-session-timeout",
            Syntax::Integer(1, Session::LONGEST_TIMEOUT as i32),
        )],
        default: "604800",
        scope: Scope::Backend,
        merge: Merge::Own,
        about: "How many seconds a session lasts.",
    },
    Annotation {
        name: JWT,
        keys: &[(
            "alb.ingress.kubernetes.io/jwt-validation",
            Syntax::Other(authentication::read_jwt, "JSON: `jwksEndpoint`, `issuer` and any `additionalClaims`"),
        )],
        default: "none",
        scope: Scope::Claim,
        merge: Merge::Own,
        about: "Every request needs a valid bearer token. It cannot stand beside `auth-type`.",
    },
];
