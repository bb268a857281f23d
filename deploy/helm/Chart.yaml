apiVersion: v2
name: stoker
description: A worker that applies jobs from Azure Storage queues to tables and blobs
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
