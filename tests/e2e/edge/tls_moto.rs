//! The import on moto, so that it does not rest on the simulator alone.

use berth_testbed::{ApiServer, Berth, Moto, eventually};
use serde_json::json;

use crate::BERTH;
use crate::tls::{FLAGS, HOST, WEB, ingress, put_secret};

/// Gives the certificate.
async fn issue(api: &ApiServer, year: i32) -> String {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::new([HOST.to_owned()]).unwrap();
    params.distinguished_name.push(rcgen::DnType::CommonName, HOST);
    params.not_after = rcgen::date_time_ymd(year, 1, 1);
    let certificate = params.self_signed(&key).unwrap().pem();
    put_secret(api, &certificate, &key.serialize_pem()).await;
    certificate
}

async fn arns(moto: &Moto) -> Vec<String> {
    let listed = moto.acm.list_certificates().send().await.unwrap();
    listed.certificate_summary_list().iter().filter_map(|one| one.certificate_arn.clone()).collect()
}

/// Waits until ACM has this certificate alone and the HTTPS listener has it too. Gives its ARN.
async fn until_presented(moto: &Moto, certificate: &str) -> String {
    eventually("the listener has the Secret's certificate", || async {
        let [arn] = <[String; 1]>::try_from(arns(moto).await).ok()?;
        let held = moto.acm.get_certificate().certificate_arn(&arn).send().await.ok()?.certificate?;
        let picture = moto.picture().await;
        let (listener, _) = picture.load_balancers.first()?.listeners.last()?;
        (held == certificate && listener.certificates().first()?.certificate_arn() == Some(&arn)).then_some(arn)
    })
    .await
}

#[tokio::test]
async fn a_secret_is_imported_renewed_and_deleted() {
    let (api, moto) = tokio::join!(ApiServer::lease(), Moto::start());
    let cluster = moto.add_cluster("playground").await;
    let before = moto.picture().await;
    let berth = Berth::new(BERTH);
    berth.use_cluster(&api).await.use_aws(&moto.endpoint(), Moto::REGION);
    berth.set_default("--cluster-id", "playground").set_default("--vpc-id", &cluster.vpc);
    berth.set_default("--aws-poll-interval", "500ms").set_default("--certificate-poll-interval", "200ms").start(&FLAGS);

    let first = issue(&api, 2090).await;
    api.apply_json(&ingress(WEB, HOST, json!({}))).await;
    let arn = until_presented(&moto, &first).await;
    let second = issue(&api, 2091).await;
    assert_eq!(until_presented(&moto, &second).await, arn);

    let calls = |action: &str| moto.calls().iter().filter(|call| call.action == action).count();
    let list_twice = async || {
        let listed = calls("ListCertificates");
        eventually("ACM is listed twice more", || async { calls("ListCertificates") >= listed + 2 }).await;
    };
    list_twice().await;
    berth.restart(&FLAGS).await;
    // The first two lists of a run make one read.
    list_twice().await;
    list_twice().await;
    assert_eq!(calls("ImportCertificate"), 2);

    api.delete("Ingress", WEB).await;
    eventually("moto is as it was", || async { arns(&moto).await.is_empty() && moto.picture().await == before }).await;
}
