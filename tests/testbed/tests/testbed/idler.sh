#!/bin/sh
# Takes berth's place in the test bed's own tests. It shows what it was given, and does nothing.
case "$1" in
crds)
    cat <<'YAML'
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: placements.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Placement, plural: placements}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
YAML
    ;;
run)
    for argument; do
        case "$argument" in --report=*) echo "$KUBECONFIG" >"${argument#*=}" ;; esac
    done
    env
    echo "started: $*"
    exec sleep 600
    ;;
*)
    cat
    echo "no such command: $1" >&2
    exit 2
    ;;
esac
