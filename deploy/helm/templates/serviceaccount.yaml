apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "stoker.metadata" . | nindent 2 }}
  {{- with .Values.storage.clientId }}
  annotations:
    azure.workload.identity/client-id: {{ quote . }}
  {{- end }}
# Workload identity mounts a token of its own.
automountServiceAccountToken: false
