apiVersion: v2
name: nodewright
description: A package manager for Kubernetes nodes, with an agent under each host's systemd
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
