//! Finds out where the API server keeps each kind of object.

use anyhow::Context;
use serde_json::Value;

use super::ApiServer;
use crate::json::{items, split_id, text};
use crate::process::lock;

#[derive(Clone, Debug)]
pub struct Kind {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
    /// The kind, the plural and the short names.
    names: Vec<String>,
}

impl Kind {
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The path that lists it across namespaces.
    pub fn collection(&self) -> String {
        format!("{}/{}", root(&self.api_version), self.plural)
    }

    pub fn path(&self, id: &str) -> String {
        let (namespace, name) = split_id(id);
        match self.namespaced {
            true => format!("{}/namespaces/{namespace}/{}/{name}", root(&self.api_version), self.plural),
            false => format!("{}/{name}", self.collection()),
        }
    }

    fn parse(api_version: &str, resource: &Value) -> Option<Self> {
        let plural = text(&resource["name"]);
        let names = [&resource["kind"], &resource["name"]].into_iter().chain(items(&resource["shortNames"]));
        (!plural.contains('/')).then(|| Self {
            api_version: api_version.into(),
            plural: plural.into(),
            namespaced: resource["namespaced"] == true,
            names: names.map(|name| text(name).into()).collect(),
        })
    }
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

impl ApiServer {
    pub(super) async fn kind(&self, name: &str, api_version: Option<&str>) -> anyhow::Result<Kind> {
        let find = |kinds: &[Kind]| {
            let mut named = kinds.iter().filter(|kind| kind.names.iter().any(|own| own.eq_ignore_ascii_case(name)));
            named.find(|kind| api_version.is_none_or(|version| version == kind.api_version)).cloned()
        };
        if let Some(kind) = find(&lock(&self.server.kinds)) {
            return Ok(kind);
        }
        let version = api_version.map(|version| format!(" in {version:?}")).unwrap_or_default();
        find(&self.discover().await?).with_context(|| format!("the API server has no kind {name:?}{version}"))
    }

    /// The core group comes first, so that `Event` means its kind of that name.
    pub(super) async fn discover(&self) -> kube::Result<Vec<Kind>> {
        let groups = self.read("/apis").await?.unwrap_or_default();
        let versions = items(&groups["groups"]).iter().flat_map(|group| items(&group["versions"]));
        let versions: Vec<_> = ["v1"].into_iter().chain(versions.map(|one| text(&one["groupVersion"]))).collect();
        let mut kinds = Vec::new();
        for version in versions {
            let list = self.read(&root(version)).await?.unwrap_or_default();
            kinds.extend(items(&list["resources"]).iter().filter_map(|resource| Kind::parse(version, resource)));
        }
        lock(&self.server.kinds).clone_from(&kinds);
        Ok(kinds)
    }
}
