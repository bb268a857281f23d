{{- define "stoker.monitoringMetadata" -}}
{{ include "stoker.metadata" . }}
{{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "stoker.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "stoker.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: 15s
{{- end }}

{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "stoker.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "stoker.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  stoker.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
