//! Tells when one object changes, without holding it.

use kube::Client;
use tokio::sync::watch;

use crate::api::Wire;
use crate::follow::{Follower, Selection, Update};
use crate::trim::MetadataObject;

/// It also fires when the watch has begun. The watch ends with the last receiver. With no selection it never fires.
pub(crate) fn watch_versions(client: Client, selection: Option<Selection>) -> watch::Receiver<()> {
    let (changes, receiver) = watch::channel(());
    let versions = Versions { changes: changes.clone(), listed: None, told: None };
    tokio::spawn(async move {
        let Some(selection) = selection else { return changes.closed().await };
        tokio::select! {
            () = changes.closed() => {}
            () = selection.follow(client, versions) => {}
        }
    });
    receiver
}

/// Signals each new version of one object. An absent object has the empty version.
struct Versions {
    changes: watch::Sender<()>,
    listed: Option<String>,
    told: Option<String>,
}

impl Follower<MetadataObject> for Versions {
    fn update(&mut self, update: Update<MetadataObject>) {
        let version = match update {
            Update::Listing => return self.listed = None,
            Update::Page(objects) => {
                return self.listed = objects.first().map(|object| object.version().to_owned()).or(self.listed.take());
            }
            Update::Listed(_) => self.listed.take().unwrap_or_default(),
            Update::Applied(object) => object.version().to_owned(),
            Update::Deleted(_) => String::new(),
        };
        if self.told.as_ref() != Some(&version) {
            self.told = Some(version);
            self.changes.send_replace(());
        }
    }
}
