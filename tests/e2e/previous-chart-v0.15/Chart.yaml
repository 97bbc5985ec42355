apiVersion: v2
name: skyhook-operator
description: Stands in for NVIDIA's chart from before the NodeWright kind, with the objects that matter to a migration
version: 0.15.0
