current-context: c
contexts:
- {name: c, context: {cluster: k, user: u, namespace: n}}
clusters:
- name: k
  cluster: {server: "https://api.example:6443/", certificate-authority-data: YQ==, tls-server-name: t}
users:
- name: u
  user: {token: t, client-certificate: a.crt, client-key-data: YQ==}
