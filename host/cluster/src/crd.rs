//! The CustomResourceDefinitions, generated from the types that are stored in them.

use berth_core::model::{
    Ledger, LoadBalancerSpec, LoadBalancerStatus, PlacementSpec, PlacementStatus, PolicySpec, PolicyStatus,
};
use kube::core::schema::{OptionalEnum, StructuralSchemaRewriter};
use schemars::generate::SchemaSettings;
use schemars::transform::{AddNullable, RecursiveTransform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::api::Resource;
use crate::kinds::{INSTALLATIONS, LOAD_BALANCERS, PLACEMENTS, POLICIES};
use crate::names::{GROUP, VERSION};
use crate::records::InstallationSpec;

/// The CRDs as one stream of YAML documents.
pub fn crds() -> String {
    let document = |definition: Definition| {
        let yaml = serde_saphyr::to_string(&definition.manifest()).expect("every JSON value can be written as YAML");
        format!("---\n{yaml}")
    };
    definitions().map(document).concat()
}

/// Each kind, and the schema of a whole object.
pub(crate) fn schemas() -> [(&'static str, Value); 4] {
    definitions().map(|definition| (definition.resource.kind, definition.root()))
}

fn definitions() -> [Definition; 4] {
    [load_balancer(), placement(), installation(), policy()]
}

struct Definition {
    resource: Resource,
    description: &'static str,
    scope: &'static str,
    short_names: &'static [&'static str],
    spec: Schema,
    status: Schema,
    /// Operators write its spec, so its status is a subresource and their edits leave it alone. A record is written
    /// whole, so that a crash cannot come between its halves.
    shared: bool,
    /// Heading, type and JSON path.
    columns: &'static [(&'static str, &'static str, &'static str)],
}

fn load_balancer() -> Definition {
    Definition {
        resource: LOAD_BALANCERS.resource,
        description: "Berth's record of one AWS load balancer. Berth writes it, and berth.dev/paused pauses it.",
        scope: "Cluster",
        short_names: &["mlb"],
        spec: schema::<LoadBalancerSpec>(),
        status: schema::<LoadBalancerStatus>(),
        shared: false,
        columns: &[
            ("AWS name", "string", ".spec.name"),
            ("Type", "string", ".spec.type"),
            ("Scheme", "string", ".spec.scheme"),
            ("DNS name", "string", ".status.dnsName"),
            ("Members", "integer", ".status.members"),
            ("Rules", "integer", ".status.rules"),
            ("State", "string", ".status.state"),
            AGE,
            MESSAGE,
        ],
    }
}

fn placement() -> Definition {
    Definition {
        resource: PLACEMENTS.resource,
        description: "Berth's record of where one claim is served, and with which configuration. Only Berth writes it.",
        scope: "Namespaced",
        short_names: &[],
        spec: schema::<PlacementSpec>(),
        status: schema::<PlacementStatus>(),
        shared: false,
        columns: &[
            ("Claim", "string", ".spec.claim"),
            ("Load balancer", "string", ".spec.loadBalancer"),
            ("Address", "string", ".status.address"),
            ("State", "string", ".status.state"),
            AGE,
            ("Problem", "string", r#".status.conditions[?(@.status=="False")].message"#),
            ("Warning", "string", r#".status.conditions[?(@.type=="Warned")].message"#),
        ],
    }
}

fn installation() -> Definition {
    Definition {
        resource: INSTALLATIONS.resource,
        description: "One installation of Berth, named by its controller id. Operators approve plans in its spec.",
        scope: "Cluster",
        short_names: &[],
        spec: schema::<InstallationSpec>(),
        status: schema::<Ledger>(),
        shared: true,
        columns: &[
            ("Policy", "string", ".status.policy.name"),
            ("Waiting plan", "string", ".status.waitingPlan.id"),
            ("Approved plan", "string", ".spec.approvedPlan"),
            AGE,
            MESSAGE,
        ],
    }
}

fn policy() -> Definition {
    Definition {
        resource: POLICIES.resource,
        description: "A policy for an installation of Berth to run, or to try out.",
        scope: "Cluster",
        short_names: &["lbp"],
        spec: schema::<PolicySpec>(),
        status: schema::<PolicyStatus>(),
        shared: true,
        columns: &[
            ("Controller", "string", ".spec.controller"),
            ("Mode", "string", ".spec.mode"),
            ("Source", "string", ".spec.source"),
            ("State", "string", ".status.state"),
            ("Digest", "string", ".status.digest"),
        ],
    }
}

const AGE: (&str, &str, &str) = ("Age", "date", ".metadata.creationTimestamp");
/// A column shows the first that its path selects. These kinds' conditions have a message only when something is amiss.
const MESSAGE: (&str, &str, &str) = ("Message", "string", r#".status.conditions[?(@.message!="")].message"#);

impl Definition {
    fn root(&self) -> Value {
        let mut root = json!({
            "type": "object",
            "description": self.description,
            "properties": {"spec": self.spec, "status": self.status},
        });
        if self.spec.get("required").is_some() {
            root["required"] = json!(["spec"]);
        }
        root
    }

    fn manifest(&self) -> Value {
        let Resource { kind, plural, .. } = self.resource;
        let column = |(name, kind, path): &(&str, &str, &str)| json!({"name": name, "type": kind, "jsonPath": path});
        let mut version = json!({
            "name": VERSION,
            "served": true,
            "storage": true,
            "additionalPrinterColumns": self.columns.iter().map(column).collect::<Vec<_>>(),
            "schema": {"openAPIV3Schema": self.root()},
        });
        if self.shared {
            version["subresources"] = json!({"status": {}});
        }
        let mut names =
            json!({"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "categories": ["berth"]});
        if !self.short_names.is_empty() {
            names["shortNames"] = json!(self.short_names);
        }
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{GROUP}")},
            "spec": {"group": GROUP, "names": names, "scope": self.scope, "versions": [version]},
        })
    }
}

fn schema<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .with_transform(AddNullable::default())
        .with_transform(StructuralSchemaRewriter)
        .with_transform(OptionalEnum)
        .with_transform(RecursiveTransform(bound_unsigned))
        .into_generator()
        .into_root_schema_for::<T>();
    schema.remove("title");
    schema
}

/// Kubernetes knows no unsigned formats, and warns of each.
fn bound_unsigned(schema: &mut Schema) {
    let maximum = match schema.get("format").and_then(Value::as_str) {
        Some("uint16") => u32::from(u16::MAX),
        Some("uint32") => u32::MAX,
        _ => return,
    };
    schema.insert("format".to_owned(), "int64".into());
    schema.insert("minimum".to_owned(), 0.into());
    schema.insert("maximum".to_owned(), maximum.into());
}
