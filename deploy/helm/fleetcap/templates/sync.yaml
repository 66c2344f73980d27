{{- if .Values.sync.enabled }}
{{- $sync := .Values.sync }}
{{- $component := list . "sync" }}
{{- $account := print (include "fleetcap.name" .) "-sync" }}
{{- $role := print (include "fleetcap.clusterName" .) ":sync" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "fleetcap.metadata" $component | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "fleetcap.selector" $component | nindent 6 }}
  template:
    metadata: {{- include "fleetcap.podMetadata" $component | nindent 6 }}
    spec:
      {{- include "fleetcap.podSpec" $component | nindent 6 }}
      serviceAccountName: {{ $account }}
      securityContext: {{- include "fleetcap.unprivilegedPod" . | nindent 8 }}
      containers:
        - name: sync
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - sync
            - kubernetes
            - --apply
            - --interval={{ int $sync.intervalSeconds }}
            {{- if $sync.imported }}
            - --imported
            {{- end }}
          env:
            - name: FLEETCAP_TOKEN
              valueFrom:
                secretKeyRef: {{ toJson $sync.readTokenSecret }}
            {{- include "fleetcap.env" (list (include "fleetcap.connectionEnv" . | fromYaml) $sync.env) | indent 12 }}
          resources: {{- toYaml $sync.resources | nindent 12 }}
          securityContext: {{- include "fleetcap.unprivilegedContainer" . | nindent 12 }}
      {{- with include "fleetcap.caSecret" . }}
          volumeMounts:
            - {name: authority, mountPath: /run/fleetcap/authority, readOnly: true}
      volumes:
        - name: authority
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
      {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "fleetcap.metadata" $component | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "fleetcap.labels" $component | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "fleetcap.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
