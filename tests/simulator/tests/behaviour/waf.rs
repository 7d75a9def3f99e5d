//! Web ACLs: finding them, associating them, and when they act.

use std::time::Duration;

use aws_sdk_wafv2::Client;
use aws_sdk_wafv2::types::Scope;
use berth_simulator::{Block, Fault};

use crate::bed::*;

#[tokio::test]
async fn only_an_empty_page_ends_the_list() {
    let bed = Bed::new().await;
    let arns = ["a", "b", "c"].map(|name| bed.sim.add_web_acl(name, &[]));
    let list = Client::new(&bed.sdk).list_web_acls().scope(Scope::Regional).limit(2);
    let first = ok!(list.clone());
    let second = ok!(list.clone().next_marker(first.next_marker().unwrap()));
    let third = ok!(list.next_marker(second.next_marker().unwrap()));
    let listed: Vec<_> = first.web_acls().iter().chain(second.web_acls()).map(|acl| acl.arn().unwrap()).collect();
    assert_eq!(listed, arns);
    assert_eq!((third.web_acls().len(), third.next_marker()), (0, None));
}

#[tokio::test(start_paused = true)]
async fn an_association_reads_back_before_it_acts() {
    let bed = Bed::slow().await;
    let (waf, site) = (Client::new(&bed.sdk), bed.site("a").await);
    let acl = bed.sim.add_web_acl("guard", &[Block::path("/admin"), Block::header("x-bot")]);
    let associate = |acl: &str| waf.associate_web_acl().resource_arn(&site.arn).web_acl_arn(acl);
    let read = async || ok!(waf.get_web_acl_for_resource().resource_arn(&site.arn)).web_acl.map(|acl| acl.arn);
    let acting = || bed.sim.resolve(&site.get("a.test", "/")).unwrap().web_acl;
    refused!(bed, "WAFUnavailableEntityException", associate(&acl));
    wait(150).await;
    refused!(bed, "WAFNonexistentItemException", associate(&format!("{acl}0")));
    refused!(bed, "WAFInvalidParameterException", associate(&acl.replace("regional", "global")));
    assert_eq!(read().await, None);

    ok!(associate(&acl));
    assert_eq!((read().await, acting()), (Some(acl.clone()), None));
    assert_eq!(bed.answer(site.get("a.test", "/admin")).await, "404");
    wait(30).await;
    assert_eq!(acting(), Some(acl.clone()));
    assert_eq!(bed.answer(site.get("a.test", "/admin")).await, "403");
    assert_eq!(bed.answer(site.get("a.test", "/").header("X-Bot", "1")).await, "403");
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "404");

    let next = bed.sim.add_web_acl("next", &[]);
    bed.sim.inject(Fault::late_visibility("AssociateWebACL", Duration::from_secs(5)));
    ok!(associate(&next));
    assert_eq!((read().await, acting()), (None, Some(acl)));
    wait(30).await;
    assert_eq!((read().await, acting()), (Some(next.clone()), Some(next)));
    ok!(waf.disassociate_web_acl().resource_arn(&site.arn));
    assert_eq!((read().await, acting()), (None, None));
}
