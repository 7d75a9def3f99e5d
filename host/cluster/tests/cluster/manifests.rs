//! Reading manifests. No server is needed.

use std::fs;

use berth_cluster::manifests::{MAX_BYTES, parse, read};
use berth_core::model::ObjectName;
use serde_json::{Value, json};

use crate::support::ingress;

pub const SHOP: &str = include_str!("shop.yaml");

const HEAD: &str = "apiVersion: networking.k8s.io/v1\nkind: Ingress\n";

fn problems(text: &str) -> Vec<String> {
    parse("in.yaml", text).unwrap_err().to_string().lines().map(str::to_owned).collect()
}

fn names(text: &str) -> Vec<String> {
    parse("in.yaml", text).unwrap().cluster.ingresses.keys().map(ToString::to_string).collect()
}

#[test]
fn objects_are_trimmed() {
    let read = parse("shop.yaml", SHOP).unwrap();
    let (cluster, name) = (&read.cluster, ObjectName::new("shop", "web"));
    let web = json!(cluster.ingresses[&name]);
    assert_eq!(web["annotations"], json!({"alb.ingress.kubernetes.io/scheme": "internet-facing"}));
    assert_eq!((&web["className"], &web["tls"]), (&json!("berth"), &json!([["shop.example.com"]])));
    let backend = json!({"service": {"service": "web", "port": "80"}});
    let paths = json!([{"path": "/cart", "pathType": "Prefix", "backend": backend}]);
    assert_eq!(web["rules"], json!([{"host": "shop.example.com", "paths": paths}]));
    assert!(web["defaultBackend"]["unusable"].as_str().unwrap().contains("Bucket/assets"));

    let service = &cluster.services[&name];
    let ports: Vec<_> = service.ports.iter().map(|port| (port.port, port.target_port.as_str())).collect();
    assert_eq!(ports, [(80, "80"), (81, "admin")]);
    assert_eq!((service.service_type.as_str(), service.annotations.len()), ("ClusterIP", 1));
    assert!(cluster.classes["berth"].is_default);
    assert_eq!(read.objects.len(), 4);
}

#[test]
fn the_form_of_a_file_makes_no_difference() {
    let expected = parse("shop.yaml", SHOP).unwrap();
    let objects = &expected.objects;
    let each = |separator| objects.iter().map(|object| format!("{object:#}")).collect::<Vec<_>>().join(separator);
    let forms = [
        SHOP.replace('\n', "\r\n"),
        SHOP.replace('\n', "\r"),
        format!("\u{feff}{}", SHOP.replace("---\n", "---\n\u{feff}")),
        format!("%YAML 1.2\n---\n# nothing\n---\n\n---\n{}...\n---", SHOP.replace("---", "--- # next")),
        json!(objects).to_string(),
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        each(""),
        each("\n---\n"),
        format!("\u{feff}{}", each("\n").replace("  ", "\t")),
    ];
    for form in forms {
        assert_eq!(parse("form", &form).as_ref(), Ok(&expected), "{form}");
    }
}

#[test]
fn lists_anchors_and_defaults() {
    let text = "
apiVersion: networking.k8s.io/v1
kind: IngressList
items:
- metadata: &shared {name: a, creationTimestamp: null, annotations: null, labels: {on: 'yes'}}
  spec: &spec {defaultBackend: {service: {name: web, port: {name: http}}}}
- metadata: {<<: *shared, name: b}
  spec: *spec
  status: {loadBalancer: {}}
---
{apiVersion: v1, kind: List, items: null}
";
    assert_eq!(names(text), ["default/a", "default/b"]);
    let second = &parse("list", text).unwrap().objects[1];
    assert_eq!((&second["kind"], &second["metadata"]["namespace"]), (&json!("Ingress"), &json!("default")));
    assert_eq!(second["metadata"]["labels"], json!({"on": "yes"}));
}

#[test]
fn unrelated_kinds_are_ignored_whatever_they_hold() {
    let text = "
{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: a}, spec: {template: {}}}
---
{apiVersion: config.openshift.io/v1, kind: Ingress, metadata: {name: cluster}, spec: {domain: a}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {labels: {a: 1, a: 2}}}
---
apiVersion: v1
kind: ConfigMap
data:
  alert: |
    ---
    {{ .Values.x }}
---
replicas: .inf
";
    let read = parse("others", text).unwrap();
    assert_eq!((read.ignored, read.objects.len()), (5, 0));
}

#[test]
fn every_fault_of_an_ingress_is_named() {
    let cases = [
        ("kind: Ingress\nmetadata: {name: a}\nspec: {}", "Ingress default/a: apiVersion: is missing"),
        ("apiVersion: v1\nkind: Ingress\nmetadata: {name: a}\nspec: {}", "must be networking.k8s.io/v1"),
        ("apiVersion: networking.k8s.oi/v1\nkind: Ingress\nmetadata: {name: a}\nspec: {}", "must be networking"),
        ("apiVersion: networking.k8s.io/v1\nkind: ingres\nmetadata: {name: a}\nspec: {}", "did you mean Ingress?"),
        ("apiVersion: networking.k8s.io/v1\nmetadata: {name: a}\nspec: {rules: []}", "kind: is missing"),
        ("apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: a}\nspec: {backend: {}}", "removed in"),
        ("@spec: {}", "Ingress in document 1: metadata.name: is missing"),
        ("@metadata: {name: a}", "Ingress default/a: spec: is missing"),
        ("@metadata: {name: a/b}\nspec: {}", "metadata.name: must be at most 253"),
        ("@metadata: {name: a, annotations: {a/b: true}}\nspec: {}", r#"annotations["a/b"]: is read as the boolean"#),
        ("@metadata: {name: a, annotations: {a/b: yes}}\nspec: {}", "is read as the boolean true"),
        ("@metadata: {name: a, annotations: {a/b: 30}}\nspec: {}", "is read as the number 30"),
        ("@metadata: {name: a, annotations: {a/b: [{HTTP: 80}]}}\nspec: {}", "put it in single quotes"),
        (
            "@metadata: {name: a, anotations: {a: b}}\nspec: {}",
            "metadata.anotations: is not a field of an Ingress; did",
        ),
        (
            "@metadata: {name: a}\nspec: {rules: [{hots: a}]}",
            "spec.rules[0].hots: is not a field of an Ingress; did you mean host?",
        ),
        ("@metadata: {name: a}\nspec: {}\nrules: []", "rules: is not a field at this level"),
        ("@metadata: {name: a}\nspec: {defaultBackend: {serviceName: a}}", "serviceName: is a field of v1beta1"),
        (
            "@metadata: {name: a}\nspec: {defaultBackend: {service: {port: {number: '80'}}}}",
            r#"service.port.number: must be a whole number without quotes; found string "80""#,
        ),
        ("@metadata: {name: a}\nspec: {rules: {host: a}}", "spec.rules: must be a list; found map"),
        ("@metadata: {name: a}\nspec: {rules: [a]}", r#"spec.rules[0]: must be a map; found string "a""#),
        ("@metadata: {name: a}\nspec: {}\nspec: {}", "in.yaml:5: Ingress default/a: invalid YAML"),
        ("@metadata:\n  name: {{ .Release.Name }}\nspec: {}", "in.yaml:4: document 1: this is an unrendered template"),
        (
            "{{- if .Values.on }}\n@metadata: {name: a}\n{{- end }}",
            "in.yaml:1: document 1: this is an unrendered template",
        ),
        ("@metadata: {name: a}\nspec: {rules: [{host: '{{ .host }}'}]}", "spec.rules[0].host: this is an unrendered"),
        ("@metadata: {name: a}\nspec: {\"\\e[2J\": 1}", "spec.\\u{1b}[2J: is not a field"),
        (
            "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 70000}]}}",
            "ports[0].port: is 70000",
        ),
        ("{\"kind\": \"Ingress\",\n\"spec\": {", "in.yaml:3: document 1: invalid JSON"),
        ("{apiVersion: v1, kind: List, items: {kind: Ingress}}", "items: must be a list"),
        (
            "apiVersion: networking.k8s.io/v1\nkind: Ing\nmetadata: {name: a}\nspec: {rules: []}",
            "did you mean Ingress?",
        ),
        ("apiVersion: v1\nkind: Ｓｅｒｖｉｃｅ", "outside ASCII"),
        ("apiVersion:\u{a0}v1\nkind: Service", "in.yaml:1: document 1: this line has a no-break space"),
        ("just words", "document 1: is a single value"),
    ];
    let wrong = cases.map(|(text, expected)| (problems(&text.replace('@', HEAD)), expected));
    let wrong: Vec<_> =
        wrong.iter().filter(|(found, expected)| found.len() != 1 || !found[0].contains(expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn problems_are_collected_across_documents() {
    let web = ingress("shop", "web");
    let text = format!(
        "a: [\n---\n{web}\n---\n{HEAD}metadata: {{name: b, labels: {{a: 1, b: 2}}}}\nspec: {{x: 1}}\n---\n{web}"
    );
    let found = problems(&text);
    assert_eq!(found.len(), 5, "{found:#?}");
    assert!(found[0].contains("document 1: invalid YAML"), "{found:#?}");
    let twice = "in.yaml:10: Ingress shop/web: metadata.name: it is also defined at in.yaml:3; remove or rename one";
    assert_eq!(found[4], twice);
    assert_eq!(problems(&"a\n---\n".repeat(5000)).len(), 101);
}

#[test]
fn other_kinds_may_stand_twice_if_they_agree() {
    let namespace =
        |team| format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: a, labels: {{team: {team}}}}}}}\n---\n");
    assert_eq!(parse("in", &(namespace("a") + &namespace("a"))).unwrap().objects.len(), 1);
    assert!(problems(&(namespace("a") + &namespace("b")))[0].contains("also defined at in.yaml:1"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let bomb = |levels: usize, leaf: &str| {
        let level = |n: usize| format!("k{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
        format!("k0: &a0 {leaf}\n{}---\n", (1..=levels).map(level).collect::<String>())
    };
    for text in [bomb(12, "x"), bomb(4, "x").repeat(500), bomb(3, &"x".repeat(100_000))] {
        let found = problems(&text);
        assert!(found.len() == 1 && found[0].contains("aliases expand past the limit"), "{found:?}");
    }
    assert!(problems(&" ".repeat(MAX_BYTES + 1))[0].contains("larger than 64 MiB"));
    assert!(problems(&"[".repeat(100_000))[0].contains("nested more than 100 levels"));
}

#[test]
fn folders_are_read_in_order_and_once() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, content: &[u8]| {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    };
    let manifest = |name| ingress("shop", name).to_string().into_bytes();
    let last = write("z.json", &manifest("last"));
    write("a/deep/b.YML", &manifest("first"));
    write("a/notes.txt", b"not read");
    write(".git/c.yaml", b"not read");
    std::os::unix::fs::symlink(folder.path(), folder.path().join("a/loop")).unwrap();
    let objects = read(&[folder.path(), &last]).unwrap().objects;
    assert_eq!(objects.iter().map(|object| &object["metadata"]["name"]).collect::<Vec<&Value>>(), ["first", "last"]);

    let large = write("large.txt", b"");
    fs::File::create(&large).unwrap().set_len(1 << 33).unwrap();
    let paths = [
        write("latin.txt", b"a: b\nc: caf\xe9"),
        write("wide.txt", b"\xff\xfea\0"),
        folder.path().join("absent.yaml"),
        write("empty/notes.txt", b"").parent().unwrap().to_owned(),
        large,
    ];
    let found = read(&paths).unwrap_err().to_string();
    let expected = [
        "latin.txt:2: it is not UTF-8",
        "wide.txt: it is UTF-16",
        "absent.yaml: cannot be read",
        "empty: it holds no .yaml",
        "large.txt: the input is larger than 64 MiB",
    ];
    assert!(found.lines().count() == 5 && expected.iter().all(|part| found.contains(part)), "{found}");
}
