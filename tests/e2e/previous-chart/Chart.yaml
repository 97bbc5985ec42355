apiVersion: v2
name: nodewright
description: Stands in for NVIDIA's chart in the test of a migration, with the objects that matter to one
version: 0.20.0
