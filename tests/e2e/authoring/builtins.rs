//! Each built-in policy passes its own cases, and every check with each of their settings.

use berth_sandbox::builtin_names;
use berth_testbed::assert_mentions;

use crate::support::*;

#[tokio::test]
async fn each_passes_its_cases_and_the_generated_checks() {
    for name in builtin_names() {
        let cases = repository().join("policies").join(name).join("cases.yaml");
        let printed = policy(&["test", &format!("builtin:{name}"), text(&cases)]).await.success();
        assert_mentions(&printed, &["  ok    stable: "]);
        assert!(!printed.contains("\n  --"), "a check was not tried on {name}:\n{printed}");
    }
}
