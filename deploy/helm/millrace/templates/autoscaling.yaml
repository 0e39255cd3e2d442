{{- range $role := list "extractor" "loader" }}
{{- $own := get $.Values $role }}
{{- $scaling := $own.autoscaling }}
{{- $name := include "millrace.name" $ }}
{{- if eq $scaling.type "keda" }}
{{- $keda := $.Values.keda }}
{{- $selector := $keda.selector | default (printf "namespace=%q,service=\"%s-orchestrator\"" $.Release.Namespace $name) }}
{{- $query := printf "sum(max by (state) (millrace_queue_jobs{%s,queue=%q}))" $selector $role }}
{{- if eq $role "loader" }}
{{- /* A followed mapping counts as a job, so that the last loader stays while there is one. */}}
{{- $query = printf "%s + (sum(max by (mapping) (millrace_follow_state{%s,state!=\"paused\"})) or vector(0))" $query $selector }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "millrace.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ $name }}-{{ $role }} }
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  pollingInterval: 15
  cooldownPeriod: {{ $scaling.scaleDownSeconds }}
  # Without the metric, runs must still find a worker.
  fallback: { failureThreshold: 3, replicas: {{ max 1 $scaling.minReplicas (min $own.replicas $scaling.maxReplicas) }} }
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: { stabilizationWindowSeconds: {{ $scaling.scaleDownSeconds }} }
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $keda.prometheusUrl }}
        # Waiting and active jobs, so that a busy pod is not taken for an idle one. Every orchestrator has the totals.
        query: {{ quote $query }}
        threshold: {{ quote $own.concurrency }}
        ignoreNullValues: 'false'
        {{- if $keda.authenticationRef }}
        authModes: {{ quote $keda.authModes }}
      authenticationRef: { name: {{ quote $keda.authenticationRef }} }
        {{- end }}
{{- else if ne $scaling.type "none" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "millrace.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-{{ $role }} }
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  behavior:
    scaleDown: { stabilizationWindowSeconds: {{ $scaling.scaleDownSeconds }} }
  metrics:
    {{- if eq $scaling.type "hpa" }}
    - type: External
      external:
        metric:
          name: millrace_queue_jobs
          selector:
            matchLabels: { service: {{ $name }}-orchestrator, queue: {{ $role }} }
        target: { type: AverageValue, averageValue: {{ quote $own.concurrency }} }
    {{- else }}
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ $scaling.cpuPercent }} }
    {{- end }}
{{- end }}
{{- end }}
