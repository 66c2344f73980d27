{{- if .Values.scheduler.enabled }}
{{- $component := list . "scheduler" }}
{{- $name := print (include "fleetcap.name" .) "-scheduler" }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "fleetcap.metadata" $component | nindent 2 }}
{{- /* Kubernetes keeps these two roles in step with what its scheduler needs. */}}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "fleetcap.clusterName" $ }}:{{ . }}
  labels: {{- include "fleetcap.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects: {{ $subjects }}
{{- end }}
---
# Its health port does not start without this.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "fleetcap.clusterName" . }}:scheduler
  namespace: kube-system
  labels: {{- include "fleetcap.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: {{ $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "fleetcap.metadata" $component | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "fleetcap.metadata" $component | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ $subjects }}
{{- end }}
