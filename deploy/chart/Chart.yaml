apiVersion: v2
name: berth
description: Gives Ingresses and Services their AWS load balancers, as a WebAssembly policy decides
type: application
version: 0.1.0
appVersion: 0.1.0
