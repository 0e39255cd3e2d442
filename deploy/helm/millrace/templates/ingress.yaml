{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "millrace.metadata" (list $ "orchestrator") | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - { hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }} }
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range splitList " " "/ /api /docs /assets /audit /connections /copies /generate /mappings /new /runs /schedules /tokens /upload /workflows" }}
          - path: {{ . }}
            pathType: {{ eq . "/" | ternary "Exact" "Prefix" }}
            backend:
              service:
                name: {{ include "millrace.name" $ }}-orchestrator
                port: { name: http }
          {{- end }}
{{- end }}
{{- end }}
