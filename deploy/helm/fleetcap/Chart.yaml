apiVersion: v2
name: fleetcap
description: Knows what every machine in a fleet can do, and how fast
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
