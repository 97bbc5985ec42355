current-context: c
contexts: [{name: c, context: {cluster: k, user: u}}]
clusters: [{name: k, cluster: {server: "api.example", insecure-skip-tls-verify: true}}]
users:
- name: u
  user:
    as: "ann"
    as-groups: ["team"]
    as-user-extra: {"a/b": ["c"]}
    exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, args: [a], env: [{name: A, value: b}]}
