{{- range $role := list "orchestrator" "extractor" "loader" }}
{{- $own := get $.Values $role }}
{{- $claims := include "millrace.claims" (list $ $role) | fromYaml }}
{{- $together := $.Values.loader.volume.shared | ternary (dict "millrace/volume" "targets") dict }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "millrace.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if eq (dig "autoscaling" "type" "none" $own) "none" }}
  replicas: {{ $own.replicas }}
  {{- end }}
  revisionHistoryLimit: 5
  strategy:
    {{- if and $claims.targets (eq $role "loader") }}
    # The old loader lets go of the volume before the new one starts.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
    {{- end }}
  selector:
    matchLabels:
      {{- include "millrace.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "millrace.labels" (list $ $role (merge dict $together $own.podLabels)) | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "millrace.pod" (list $ $role) | nindent 6 }}
      {{- if $together }}
      # DuckDB's file locks can be trusted only within one node.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "millrace.releaseSelector" $ | nindent 18 }}
                  {{- toYaml $together | nindent 18 }}
      {{- end }}
      serviceAccountName: {{ include "millrace.serviceAccount" $ }}
      # Beyond the drain, there is time to hand back jobs and runs.
      terminationGracePeriodSeconds: {{ add ($own.drainSeconds | default 0) 30 }}
      topologySpreadConstraints:
        {{- with $own.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "millrace.selector" (list $ $role) | nindent 14 }}
        {{- end }}
      {{- if $.Values.trial.enabled }}
      initContainers:
        {{- include "millrace.awaitTrial" (list $ $role) | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ $role }}
          {{- include "millrace.container" (list $ $role) | nindent 10 }}
          command: [millrace, {{ $role }}]
          env:
            {{- include "millrace.env" (list $ $role) | trim | nindent 12 }}
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          # Only readiness asks the servers, so their outage restarts no pod.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if eq $role "orchestrator" }}
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is going.
            preStop:
              sleep: { seconds: 5 }
          {{- end }}
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
            {{- range $name, $mount := $claims }}
            - { name: {{ $name }}, mountPath: {{ $mount.path }}, readOnly: {{ $mount.readOnly }} }
            {{- end }}
            {{- if $.Values.rotatedTokens.existingClaim }}
            - { name: tokens, mountPath: /var/lib/millrace/tokens }
            {{- end }}
            {{- with $.Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: scratch
          emptyDir: { sizeLimit: {{ $own.scratchSize }} }
        {{- range $name, $mount := $claims }}
        - name: {{ $name }}
          persistentVolumeClaim: { claimName: {{ quote $mount.claim }}, readOnly: {{ eq $name "sources" }} }
        {{- end }}
        {{- with $.Values.rotatedTokens.existingClaim }}
        - name: tokens
          persistentVolumeClaim: { claimName: {{ quote . }} }
        {{- end }}
        {{- with $.Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
