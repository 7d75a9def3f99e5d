//! Holds the controller to the permissions that `deploy/` gives it, so that every test guards them.

use super::Bed;
use crate::deploy;

impl Bed {
    /// `berth run` gets every policy but the one for `berth adopt`, and the other commands get that too.
    pub(super) fn restrict_to_the_iam_policies(&self) {
        let mut policies = deploy::iam_policies();
        let adopt = policies.remove("adopt");
        self.aws.restrict("BERTH*", policies.values().cloned().collect());
        self.aws.restrict("BERTHCOMMAND", policies.into_values().chain(adopt).collect());
    }

    /// For a controller that is not Berth: it may do anything.
    pub fn trust_controller(&self) {
        let all = r#"{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}"#;
        self.aws.restrict("*", vec![all.parse().expect("it is a policy")]);
        self.berth.env("KUBECONFIG", self.api.controller_kubeconfig());
    }

    pub(super) fn assert_nothing_denied(&self) {
        let (aws, kubernetes) = (self.aws.take_denials(), self.api.take_denials());
        assert!(aws.is_empty(), "the policies in deploy/iam do not allow {aws:#?}");
        assert!(kubernetes.is_empty(), "the roles in deploy/chart do not allow {kubernetes:#?}");
    }
}
